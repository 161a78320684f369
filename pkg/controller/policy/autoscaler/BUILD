load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "autoscaler",
    visibility = ["//pkg/manager:__pkg__"],
    deps = ["//pkg/controller/policy"],
)

skiff_test(
    name = "autoscaler_test",
    deps = [
        ":autoscaler",
        "//test/fakes",
    ],
)
