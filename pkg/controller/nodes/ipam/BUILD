load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "ipam",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/api/networking",
        "//pkg/controller",
    ],
)

skiff_test(
    name = "ipam_test",
    deps = [
        ":ipam",
    ],
)
