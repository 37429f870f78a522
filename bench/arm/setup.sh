#!/bin/sh
# setup.sh FOLDER REQUIREMENTS
# Fills a folder with what runs the peers under qemu: an AArch64 Python in root/, and their wheels in site/.
set -eu
requirements=$(realpath "$2")
mkdir -p "$1" && cd "$1"
mkdir -p apt/lists/partial apt/cache/archives/partial root/proc && touch apt/status
apt_arm() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 -o "Dir::Cache=$PWD/apt/cache" \
        -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::State::status=$PWD/apt/status" "$@"
}
apt_arm update
apt_arm install -y --download-only --no-install-recommends python3.11 libstdc++6 libgomp1
for package in apt/cache/archives/*.deb; do dpkg -x "$package" root; done
# shellcheck disable=SC2046 # one word a package
"$PYTHON" -m pip install --quiet --disable-pip-version-check --no-compile --no-deps --target site --python-version 3.11 \
    --only-binary=:all: --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
    $(grep -E '^(numpy|onnxruntime|ai-edge-litert)==' "$requirements")
