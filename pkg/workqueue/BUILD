load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "workqueue",
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
        "//pkg/metrics",
    ],
)

skiff_test(
    name = "workqueue_test",
    deps = [
        ":workqueue",
        "//test/fakes",
    ],
)
