load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "example",
    deps = ["//pkg/controller"],
)

skiff_test(
    name = "example_test",
    deps = [
        ":example",
        "//test/fakes",
    ],
)
