load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "networking",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
    ],
)
