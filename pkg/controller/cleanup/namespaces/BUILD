load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "namespaces",
    visibility = ["//pkg/manager:__pkg__"],
    deps = ["//pkg/controller"],
)

skiff_test(
    name = "namespaces_test",
    deps = [
        ":namespaces",
        "//test/fakes",
    ],
)
