"""Helpers of the namespace scenarios."""


def namespace(t):
    return t.api.find(f"/api/v1/namespaces/{t.ns}")


def delete_namespace(t):
    t.api.delete(f"/api/v1/namespaces/{t.ns}")


def namespace_goes(t):
    t.eventually("the namespace is gone", lambda: not namespace(t), 60)
