load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "cache",
    visibility = ["//visibility:public"],
    deps = ["//pkg/client"],
)

skiff_test(
    name = "cache_test",
    deps = [
        ":cache",
        "//test/fakes",
    ],
)
