load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "resourceclaim",
    private_hdrs = [
        "provider.h",
        "releaser.h",
    ],
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/api/devices",
        "//pkg/controller/storage",
    ],
)

skiff_test(
    name = "resourceclaim_test",
    deps = [":resourceclaim"],
)
