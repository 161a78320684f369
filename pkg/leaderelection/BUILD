load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "leaderelection",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/client",
        "//pkg/settings",
    ],
)

skiff_test(
    name = "leaderelection_test",
    deps = [
        ":leaderelection",
        "//test/fakes",
    ],
)
