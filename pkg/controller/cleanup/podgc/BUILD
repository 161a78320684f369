load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "podgc",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/controller",
    ],
)

skiff_test(
    name = "podgc_test",
    deps = [
        ":podgc",
        "//test/nodes",
    ],
)
