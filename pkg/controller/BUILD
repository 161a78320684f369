load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "controller",
    visibility = [
        "//pkg/controller:__subpackages__",
        "//pkg/manager:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "//pkg/cache",
        "//pkg/settings",
        "//pkg/workqueue",
    ],
)
