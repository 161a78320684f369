load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "endpointslice",
    visibility = ["//pkg/manager:__pkg__"],
    deps = ["//pkg/controller/services"],
)

skiff_test(
    name = "endpointslice_test",
    deps = [
        ":endpointslice",
        "//test/fakes",
    ],
)
