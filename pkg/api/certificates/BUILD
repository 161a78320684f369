load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "certificates",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
        "@libs//:openssl",
    ],
)
