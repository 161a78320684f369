load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "policy",
    visibility = ["//visibility:public"],
    deps = ["//pkg/api"],
)
