workspace(name = "skiff")

load("//hack/bazel_glue:repositories.bzl", "offline_repositories")

offline_repositories()
