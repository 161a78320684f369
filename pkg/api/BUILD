load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "api",
    visibility = ["//visibility:public"],
    deps = ["//pkg/base"],
)

skiff_test(
    name = "api_test",
    data = [":testdata"],
    deps = [":api"],
)

exports_files(
    ["wire_test.h"],
    visibility = ["//test/fuzz:__pkg__"],
)

# One pod of the benchmark's workload, as kube-apiserver sent it in each format.
filegroup(
    name = "testdata",
    srcs = glob(["testdata/*"]),
    visibility = ["//test:__subpackages__"],
)
