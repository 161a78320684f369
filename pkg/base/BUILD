load("//hack/bazel_glue:rules.bzl", "skiff_library")

skiff_library(
    name = "base",
    visibility = ["//visibility:public"],
    deps = [
        "@libs//:glog",
        "@libs//:rapidjson",
    ],
)
