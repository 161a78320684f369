load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "client",
    private_hdrs = ["kubeconfig_reload.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
        "//pkg/metrics",
        "@libs//:httplib",
        "@libs//:openssl",
        "@libs//:yaml",
    ],
)

skiff_test(
    name = "client_test",
    deps = [
        ":client",
        "//test/fakes",
    ],
)
