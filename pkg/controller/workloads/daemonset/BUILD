load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "daemonset",
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = ["//pkg/controller/workloads/revisioned"],
)

skiff_test(
    name = "daemonset_test",
    deps = [
        ":daemonset",
        "//test/fakes",
    ],
)
