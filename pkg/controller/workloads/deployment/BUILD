load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "deployment",
    private_hdrs = ["sync.h"],
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = ["//pkg/controller/workloads"],
)

skiff_test(
    name = "deployment_test",
    deps = [
        ":deployment",
        "//test/fakes",
    ],
)
