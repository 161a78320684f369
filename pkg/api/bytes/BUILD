load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "bytes",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/base",
        "@libs//:openssl",
    ],
)
