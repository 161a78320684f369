load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "api",
    visibility = ["//visibility:public"],
    deps = ["//pkg/base"],
)
