load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "metrics",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/base",
        "@libs//:prometheus",
    ],
)

skiff_test(
    name = "metrics_test",
    deps = [":metrics"],
)
