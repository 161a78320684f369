load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "garbagecollector",
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
        "//test/microbenchmarks:__pkg__",
    ],
    deps = ["//pkg/controller"],
)

skiff_test(
    name = "garbagecollector_test",
    timeout = "long",
    deps = [
        ":garbagecollector",
        "//test/fakes",
    ],
)
