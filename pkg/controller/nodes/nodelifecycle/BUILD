load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "nodelifecycle",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/controller",
        "//pkg/controller/nodes",
    ],
)

skiff_test(
    name = "nodelifecycle_test",
    deps = [
        ":nodelifecycle",
        "//test/nodes",
    ],
)
