load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "services",
    visibility = [
        "//pkg/controller/services:__subpackages__",
        "//pkg/explain:__pkg__",
        "//test/fuzz:__pkg__",
        "//test/microbenchmarks:__pkg__",
    ],
    deps = ["//pkg/controller"],
)

skiff_test(
    name = "services_test",
    deps = [
        ":services",
        "//test/fakes",
    ],
)
