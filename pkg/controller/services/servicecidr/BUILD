load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "servicecidr",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/api/networking",
        "//pkg/controller",
    ],
)

skiff_test(
    name = "servicecidr_test",
    deps = [
        ":servicecidr",
    ],
)
