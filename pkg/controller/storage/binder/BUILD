load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "binder",
    private_hdrs = [
        "operations.h",
        "sync.h",
    ],
    visibility = [
        "//pkg/explain:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = ["//pkg/controller/storage"],
)

skiff_test(
    name = "binder_test",
    deps = [
        ":binder",
        "//test/fakes",
    ],
)
