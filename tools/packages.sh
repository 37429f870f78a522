#!/bin/sh
# packages.sh check|install GROUP...
# Finds the system packages that the groups need and this machine lacks. `check` names them and fails; `install`
# says what it is doing and installs them with apt-get. Groups: build, python, test, platforms, windows, examples, arm, browser, lint, fuzz.
set -eu

has_command() { command -v "$1" >/dev/null 2>&1; }
has_library() { for name; do pkg-config --exists "$name" 2>/dev/null && return; done; }
has_header() { echo "#include <$1>" | ${2:-${CC:-cc}} -E -x c - >/dev/null 2>&1; }
has_clang_runtime() { ls "$(clang -print-resource-dir)"/lib/*/libclang_rt."$1"* >/dev/null 2>&1; } 2>/dev/null

# need PACKAGE TEST...: prints the Debian package unless the test passes.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || printf ' %s' "$package"
}

missing_from() {
    case $1 in
    build)
        need build-essential has_command "$(echo "${CC:-cc}" | cut -d' ' -f1)"
        need pkg-config has_command pkg-config
        need protobuf-c-compiler has_command protoc-c
        need libprotobuf-c-dev has_library libprotobuf-c
        need liblua5.4-dev has_library lua5.4 lua-5.4 lua54 'lua >= 5.4'
        need zlib1g-dev has_library zlib
        need libjansson-dev has_library jansson
        ;;
    python)
        need python3-venv "${PYTHON3:-python3}" -c 'import ensurepip'
        need python3-dev "${PYTHON3:-python3}" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
        ;;
    test)
        need libcmocka-dev has_library cmocka
        need ninja-build has_command ninja
        need g++ has_command g++
        need clang has_command clang
        need libsimde-dev has_header simde/simde-arch.h
        need qemu-user has_command qemu-aarch64
        need gcc-aarch64-linux-gnu has_command aarch64-linux-gnu-gcc
        need libc6-dev-arm64-cross has_header stdio.h aarch64-linux-gnu-gcc
        need gcc-arm-linux-gnueabihf has_command arm-linux-gnueabihf-gcc
        need libc6-dev-armhf-cross has_header stdio.h arm-linux-gnueabihf-gcc
        need gcc-arm-none-eabi has_command arm-none-eabi-gcc
        need libnewlib-arm-none-eabi has_header string.h arm-none-eabi-gcc
        need gcc-riscv64-linux-gnu has_command riscv64-linux-gnu-gcc
        need libc6-dev-riscv64-cross has_header stdio.h riscv64-linux-gnu-gcc
        need qemu-system-arm has_command qemu-system-arm
        need clang-19 has_command clang-19
        need lld has_command wasm-ld
        need wasi-libc has_header stdio.h 'clang --target=wasm32-wasi'
        need libclang-rt-dev-wasm32 has_clang_runtime builtins-wasm32
        need nodejs has_command node
        ;;
    platforms)
        need tcc has_command tcc
        need gcc-mingw-w64-x86-64-win32 has_command x86_64-w64-mingw32-gcc
        need wine has_command wine
        need wine64 test -e /usr/lib/wine/wine64
        ;;
    examples)
        need cmake has_command cmake
        need dpkg-dev has_command dpkg-shlibdeps
        need espeak-ng has_command espeak-ng
        need lv2-dev has_header lv2/core/lv2.h
        need lilv-utils has_command lv2apply
        ;;
    windows)
        need gcc-mingw-w64-x86-64-win32 has_command x86_64-w64-mingw32-gcc
        need libz-mingw-w64-dev test -e /usr/x86_64-w64-mingw32/lib/libz.a
        need dpkg-dev has_command dpkg-source
        ;;
    arm)
        need llvm-22 has_command llvm-mca-22
        ;;
    browser)
        need chromium has_command chromium
        ;;
    lint)
        need clang-format has_command clang-format
        need clang-tidy has_command clang-tidy
        need lua-check has_command luacheck
        ;;
    fuzz)
        need clang has_command clang
        need libclang-rt-dev has_clang_runtime fuzzer
        ;;
    *)
        echo "packages.sh: unknown group $1" >&2
        exit 2
        ;;
    esac
}

action=$1
shift
missing=$(for group; do missing_from "$group"; done)
[ -n "$missing" ] || exit 0

if [ "$action" = check ] || ! has_command apt-get; then
    echo "These packages are missing (by their Debian and Ubuntu names):$missing" >&2
    echo "  install them: sudo apt-get install$missing" >&2
    exit 1
fi

echo "Installing missing system packages:$missing"
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
apt_get() { $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300 "$@"; }
apt_get update || echo "Some package lists could not be updated; going on with the old ones." >&2
# shellcheck disable=SC2086 # one word a package
apt_get install -y --no-install-recommends $missing >/dev/null
