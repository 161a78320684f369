# shellcheck shell=bash
# Sourced by every script in hack/. Goes to the repository's root, installs hack/environment.txt
# into .toolchain unless it is there already, and puts its programs first on PATH.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

SKIFF_TOOLCHAIN=$(realpath -m .toolchain)
SKIFF_TOOLCHAIN_ID=$(sha256sum <hack/environment.txt | cut -c1-16)
export SKIFF_TOOLCHAIN SKIFF_TOOLCHAIN_ID

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

# The path is a part of the stamp because a conda environment cannot be moved.
toolchain_stamp() { echo "$SKIFF_TOOLCHAIN_ID $SKIFF_TOOLCHAIN"; }

toolchain_is_current() {
  [[ -f .toolchain/skiff-stamp && $(<.toolchain/skiff-stamp) == "$(toolchain_stamp)" ]]
}

# create_environment PREFIX DESCRIPTION PACKAGE...
create_environment() {
  local installer
  installer=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "skiff's compiler and libraries come from conda-forge, but none of micromamba, mamba and conda is on PATH." \
      "micromamba is one file and needs no root:" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  echo "Installing $2"
  if [[ -d $1 ]]; then
    rm -f "$1/skiff-stamp"
    # Bazel keeps its output in the toolchain, in read-only folders.
    find "$1" -type d -exec chmod u+w {} +
    rm -rf "$1"
  fi
  "$installer" create --yes --prefix "$1" --override-channels --channel conda-forge "${@:3}" ||
    die "The installation failed. The next command will start it afresh."
}

install_toolchain() {
  if [[ -L .toolchain ]]; then
    die ".toolchain links to $SKIFF_TOOLCHAIN, which was not installed from this hack/environment.txt." \
      "Other checkouts may be using it. Remove the link to install an environment for this one."
  fi
  create_environment "$SKIFF_TOOLCHAIN" "hack/environment.txt into .toolchain (about 3 GB, once)" \
    --file hack/environment.txt
  # Written last, so that an interrupted installation is never taken for a whole one.
  toolchain_stamp >.toolchain/skiff-stamp
}

if ! toolchain_is_current; then
  (
    flock 9
    toolchain_is_current || install_toolchain
  ) 9<hack/environment.txt >&2 || exit
fi

export PATH="$SKIFF_TOOLCHAIN/bin:$PATH"
