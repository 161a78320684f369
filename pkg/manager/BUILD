load("//hack/bazel_glue:rules.bzl", "skiff_library", "skiff_test")

skiff_library(
    name = "manager",
    private_hdrs = [
        "controller_options.h",
        "log_writer.h",
    ],
    visibility = ["//cmd/skiff:__pkg__"],
    deps = [
        "//pkg/controller",
        "//pkg/controller/cleanup/garbagecollector",
        "//pkg/controller/cleanup/namespaces",
        "//pkg/controller/cleanup/podgc",
        "//pkg/controller/cleanup/ttlafterfinished",
        "//pkg/controller/identity",
        "//pkg/controller/identity/bootstrapsigner",
        "//pkg/controller/identity/csrapproving",
        "//pkg/controller/identity/csrcleaner",
        "//pkg/controller/identity/csrsigning",
        "//pkg/controller/identity/legacytokens",
        "//pkg/controller/identity/roleaggregation",
        "//pkg/controller/identity/rootca",
        "//pkg/controller/identity/serviceaccount",
        "//pkg/controller/identity/tokencleaner",
        "//pkg/controller/identity/tokens",
        "//pkg/controller/nodes/ipam",
        "//pkg/controller/nodes/nodelifecycle",
        "//pkg/controller/nodes/tainteviction",
        "//pkg/controller/nodes/ttl",
        "//pkg/controller/services/endpoints",
        "//pkg/controller/services/endpointslice",
        "//pkg/controller/services/endpointslicemirroring",
        "//pkg/controller/services/servicecidr",
        "//pkg/controller/workloads/cronjob",
        "//pkg/controller/workloads/daemonset",
        "//pkg/controller/workloads/deployment",
        "//pkg/controller/workloads/job",
        "//pkg/controller/workloads/replicaset",
        "//pkg/controller/workloads/statefulset",
        "//pkg/leaderelection",
        "//pkg/server",
    ],
)

skiff_test(
    name = "manager_test",
    data = glob(["testdata/*"]) + [
        "//:config/example.yaml",
        "//:deploy/helm/skiff/config-keys.txt",
        "//:deploy/helm/skiff/controllers.yaml",
        "//:docs/settings.md",
    ],
    deps = [
        ":manager",
        "//test/fakes",
    ],
)
