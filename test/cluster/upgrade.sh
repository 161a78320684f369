#!/bin/bash
# Checks that kubeadm upgrades a cluster that runs on skiff. Usage: upgrade.sh DIR
source "$(dirname "$0")/lib.sh"

upgrade
await 60 prints "$(skiff_image)" manager_image
passed "kubeadm upgrade apply passes its health-check Job, and keeps skiff"
