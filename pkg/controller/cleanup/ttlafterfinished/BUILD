load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "ttlafterfinished",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/api/batch",
        "//pkg/controller",
    ],
)

skiff_test(
    name = "ttlafterfinished_test",
    deps = [
        ":ttlafterfinished",
        "//test/fakes",
    ],
)
