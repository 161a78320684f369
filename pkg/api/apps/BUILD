load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "apps",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
        "@libs//:openssl",
    ],
)
