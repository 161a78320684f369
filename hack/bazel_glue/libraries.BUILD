package(default_visibility = ["//visibility:public"])

cc_library(
    name = "environment",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = [
        "-L%{lib}",
        "-Wl,-rpath,%{lib}",
        "-pthread",
    ],
    visibility = ["//visibility:private"],
)

[
    cc_library(
        name = name,
        defines = defines,
        linkopts = ["-l" + library for library in libraries.split(" ") if library],
        deps = [":environment"],
    )
    for name, libraries, defines in [
        ("benchmark", "benchmark_main benchmark", []),
        ("curl", "curl", []),
        ("gflags", "gflags", []),
        (
            "glog",
            "glog gflags",
            [
                "GLOG_USE_GLOG_EXPORT",
                "GLOG_USE_GFLAGS",
            ],
        ),
        ("gtest", "gtest_main gmock gtest", []),
        ("openssl", "ssl crypto", []),
        ("prometheus", "prometheus-cpp-core", []),
        (
            "rapidjson",
            "",
            ["RAPIDJSON_HAS_STDSTRING=1"],
        ),
        ("yaml", "yaml-cpp", []),
    ]
]

cc_library(
    name = "httplib",
    srcs = ["httplib.cc"],
    copts = ["-w"],
    defines = [
        "CPPHTTPLIB_EXPECT_100_THRESHOLD=0",
        "CPPHTTPLIB_LISTEN_BACKLOG=512",
        "CPPHTTPLIB_OPENSSL_SUPPORT",
    ],
    deps = [":openssl"],
)
