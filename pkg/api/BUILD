load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "api",
    visibility = ["//visibility:public"],
    deps = ["//pkg/base"],
)

skiff_test(
    name = "api_test",
    deps = [":api"],
)
