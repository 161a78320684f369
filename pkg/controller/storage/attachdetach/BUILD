load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "attachdetach",
    private_hdrs = [
        "pass.h",
        "site.h",
        "view.h",
    ],
    visibility = ["//pkg/manager:__pkg__"],
    deps = [
        "//pkg/controller/storage",
        "@libs//:openssl",
    ],
)

skiff_test(
    name = "attachdetach_test",
    deps = [
        ":attachdetach",
        "//test/fakes",
    ],
)
