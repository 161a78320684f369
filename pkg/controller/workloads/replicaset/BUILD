load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "replicaset",
    visibility = ["//pkg/manager:__pkg__"],
    deps = ["//pkg/controller/workloads"],
)

skiff_test(
    name = "replicaset_test",
    deps = [
        ":replicaset",
        "//test/fakes",
    ],
)
