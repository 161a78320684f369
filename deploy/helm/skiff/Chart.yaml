apiVersion: v2
name: skiff
description: A small controller manager for garbage collection, namespaces, endpoints and nodes
type: application
version: 0.1.0
appVersion: v0.1.0
