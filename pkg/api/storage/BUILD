load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "storage",
    visibility = ["//visibility:public"],
    deps = ["//pkg/api"],
)
