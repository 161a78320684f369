load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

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

skiff_test(
    name = "controller_test",
    deps = [
        ":controller",
        "//test/fakes",
    ],
)
