load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "endpointslicemirroring",
    visibility = ["//pkg/manager:__pkg__"],
    deps = ["//pkg/controller/services"],
)

skiff_test(
    name = "endpointslicemirroring_test",
    deps = [
        ":endpointslicemirroring",
        "//test/fakes",
    ],
)
