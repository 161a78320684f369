load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "ttl",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/controller",
    ],
)

skiff_test(
    name = "ttl_test",
    deps = [
        ":ttl",
    ],
)
