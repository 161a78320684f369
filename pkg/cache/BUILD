load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "cache",
    visibility = ["//visibility:public"],
    deps = ["//pkg/client"],
)
