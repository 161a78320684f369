load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "base",
    visibility = ["//visibility:public"],
    deps = [
        "@libs//:glog",
        "@libs//:openssl",
        "@libs//:rapidjson",
    ],
)

skiff_test(
    name = "base_test",
    deps = [
        ":base",
        "//test/fakes",
    ],
)
