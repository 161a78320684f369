exports_files(
    [
        "config/example.yaml",
        "deploy/helm/skiff/config-keys.txt",
        "deploy/helm/skiff/controllers.yaml",
        "docs/settings.md",
    ],
    visibility = ["//pkg/manager:__pkg__"],
)
