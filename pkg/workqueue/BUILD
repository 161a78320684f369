load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "workqueue",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
        "//pkg/metrics",
    ],
)
