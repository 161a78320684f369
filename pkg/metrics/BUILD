load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "metrics",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/base",
        "@libs//:prometheus",
    ],
)
