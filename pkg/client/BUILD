load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "client",
    private_hdrs = [
        "client_tls.h",
        "connection_pools.h",
        "inbox.h",
        "kubeconfig_reload.h",
        "network.h",
        "object_requests.h",
        "route.h",
        "sockets.h",
        "transfer.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//pkg/api",
        "//pkg/metrics",
        "@libs//:curl",
        "@libs//:httplib",
        "@libs//:openssl",
        "@libs//:yaml",
    ],
)

skiff_test(
    name = "client_test",
    deps = [
        ":client",
        "//test/fakes",
    ],
)
