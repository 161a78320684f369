load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "fakes",
    testonly = True,
    visibility = ["//visibility:public"],
    deps = ["//pkg/controller"],
)
