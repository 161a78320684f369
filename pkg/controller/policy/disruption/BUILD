load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "disruption",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/api/apps",
        "//pkg/controller/policy",
    ],
)

skiff_test(
    name = "disruption_test",
    deps = [
        ":disruption",
        "//test/fakes",
    ],
)
