load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "batch",
    visibility = ["//visibility:public"],
    deps = ["//pkg/api"],
)
