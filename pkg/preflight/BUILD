load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "preflight",
    visibility = ["//cmd/skiff:__pkg__"],
    deps = [
        "//pkg/api/storage",
        "//pkg/explain",
        "//pkg/manager",
    ],
)

skiff_test(
    name = "preflight_test",
    deps = [
        ":preflight",
        "//test/fakes",
    ],
)
