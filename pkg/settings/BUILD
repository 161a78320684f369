load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "settings",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/base",
        "@libs//:gflags",
        "@libs//:yaml",
    ],
)

skiff_test(
    name = "settings_test",
    deps = [":settings"],
)
