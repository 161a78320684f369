load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "resourcequota",
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/api/devices",
        "//pkg/api/storage",
        "//pkg/controller/policy",
    ],
)

skiff_test(
    name = "resourcequota_test",
    deps = [
        ":resourcequota",
        "//test/fakes",
    ],
)
