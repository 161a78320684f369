apiVersion: v2
name: skiff
description: A small controller manager for garbage collection, namespaces, endpoints and nodes
type: application
version: 0.2.0
appVersion: v0.2.0
