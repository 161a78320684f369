load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "endpoints",
    visibility = ["//pkg/manager:__pkg__"],
    deps = ["//pkg/controller/services"],
)

skiff_test(
    name = "endpoints_test",
    deps = [
        ":endpoints",
        "//test/fakes",
    ],
)
