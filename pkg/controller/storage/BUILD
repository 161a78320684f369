load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "storage",
    visibility = [":__subpackages__"],
    deps = [
        "//pkg/api/storage",
        "//pkg/controller",
    ],
)

skiff_test(
    name = "storage_test",
    deps = [
        "//pkg/controller/storage/ephemeral",
        "//pkg/controller/storage/expander",
        "//pkg/controller/storage/protection",
        "//test/fakes",
    ],
)
