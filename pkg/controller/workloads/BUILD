load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "workloads",
    visibility = [":__subpackages__"],
    deps = ["//pkg/controller"],
)

skiff_test(
    name = "workloads_test",
    deps = [":workloads"],
)
