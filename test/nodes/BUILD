load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "nodes",
    testonly = True,
    visibility = ["//pkg/controller:__subpackages__"],
    deps = ["//test/fakes"],
)
