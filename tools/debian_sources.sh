#!/bin/sh
# debian_sources.sh FOLDER PACKAGE...
# Unpacks source packages of this machine's release into FOLDER/PACKAGE. apt's own lists and settings stay as they are.
set -eu

mkdir -p "$1/apt/lists/partial"
cd "$1/apt"
shift

# shellcheck disable=SC2016 # apt fills these in
apt-get indextargets --format '$(ORIGIN) deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
    sed -n 's/^\(Debian\|Ubuntu\) //p' | sort -u >sources.list
apt_get() {
    apt-get -qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList="$PWD/sources.list" \
        -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"
}
apt_get update
apt_get source --download-only "$@"
for package; do
    rm -rf "../$package"
    dpkg-source --no-check --no-copy -x "$package"_*.dsc "../$package" >/dev/null
done
cd .. && rm -rf apt
