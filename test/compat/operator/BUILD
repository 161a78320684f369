load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "operator",
    testonly = True,
    deps = [
        "//pkg/cache",
        "//pkg/client",
        "//pkg/workqueue",
    ],
)

skiff_test(
    name = "operator_test",
    deps = [":operator"],
)
