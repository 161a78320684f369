load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "server",
    visibility = [
        "//pkg/controller/identity/csrsigning:__pkg__",
        "//pkg/manager:__pkg__",
    ],
    deps = [
        "//pkg/client",
        "//pkg/settings",
        "@libs//:httplib",
        "@libs//:openssl",
    ],
)

skiff_test(
    name = "server_test",
    deps = [
        ":server",
        "//test/fakes",
    ],
)
