load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "keys",
    visibility = [
        "//pkg/controller/identity:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//pkg/client",
        "@libs//:openssl",
    ],
)
