"""aotc as a user gets it: installed from a clone that is then deleted, and unpacked from the Debian package."""

import re
import shutil

import onnx
import pytest

from tests.shipping.make import MAKE
from tests.support import AOTC, ROOT, graph
from tests.support.compiler import execute, succeed

pytestmark = pytest.mark.wide


def copy_of_the_tree(source):
    """The sources, and the finished build so that no test compiles aotc again."""
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".git", ".*_cache", "__pycache__"))
    (source / "build").mkdir()
    for part in AOTC.parent.iterdir():
        if part.name in ("obj", "gen", "lib") or part.is_file():
            succeed(["cp", "-a", part, source / "build"])


def check_compiles_and_verifies(prefix, folder):
    shutil.copy(prefix / "share/doc/aotc/examples/digits/digits.onnx", folder)
    succeed([prefix / "bin/aotc", "digits.onnx", "-o", "net.c", "--target", "portable"], folder)
    succeed(["cc", "-c", "net.c"], folder)
    succeed([prefix / "bin/aotc", "verify", "digits.onnx", "--target", "portable"], folder)


def check_manual(prefix, page):
    words = succeed([prefix / "bin/aotc", "--help"]).decode()
    for flag in re.findall(r"^  (--[a-z-]+)", words, re.MULTILINE):
        assert flag.replace("-", r"\-") in page
    assert ".SS aotc verify" in page


def check_completion(prefix):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _aotc "$1" "${@: -1}" "${@: -2:1}"'
        script += '; echo "${COMPREPLY[@]}"'
        completion = prefix / "share/bash-completion/completions/aotc"
        return succeed(["bash", "-c", script, completion, prefix / "bin/aotc", *words], prefix).decode().split()

    assert complete("ver") == ["verify"]
    assert complete("m.onnx", "--sha") == ["--shape"]
    assert complete("inspect", "--js") == ["--json"]
    assert complete("m.onnx", "--weights", "e") == ["embed", "external"]
    assert complete("m.onnx", "--target", "avx2,ne") == ["avx2,neon"]
    assert "conv_batchnorm" in complete("m.onnx", "--disable", "conv_b")


def check_cmake(prefix, folder):
    """The example builds and runs; it is rebuilt when a rule file changes, and not otherwise."""
    shutil.copytree(prefix / "share/doc/aotc/examples", folder / "my examples")
    project = folder / "my examples" / "cmake"
    (project / "mine.lua").write_text("")
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write("aotc_add_model(ruled ../digits/digits.onnx OPTIONS --rules mine.lua --target portable)\n")
    cmake = [*MAKE[: MAKE.index("make")], "cmake"]
    succeed([*cmake, "-S", project, "-B", folder / "built", f"-DCMAKE_PREFIX_PATH={prefix}"])

    def compiled_models():
        return re.findall(r"Compiling model (\w+)", succeed([*cmake, "--build", folder / "built"]).decode())

    assert sorted(compiled_models()) == ["classifier", "encoder", "ruled"]
    assert b"Picture 1 is a 1.\nPicture 2 is a 7.\n" in succeed([folder / "built" / "two_models"])
    assert compiled_models() == []
    (project / "mine.lua").touch()
    assert compiled_models() == ["ruled"]


def check_cmake_runtime_and_versions(prefix, folder):
    project = folder / "linked"
    project.mkdir()
    onnx.save(graph("(float[9] x) => (y, i) { y, i = TopK(x, k) }", k=[2]), project / "top.onnx")
    (project / "main.c").write_text('#include "top.h"\nint main(void) { return top_run(0, 0, 0) != TOP_ERROR_NULL; }')
    (project / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.21...3.25)
        project(linked C)
        find_package(aotc ${RANGE} REQUIRED)
        aotc_add_model(top top.onnx OPTIONS --runtime link --target portable)
        aotc_add_model(other top.onnx OPTIONS --runtime=link --target portable)
        add_executable(main main.c)
        target_link_libraries(main PRIVATE top)""")
    cmake = [*MAKE[: MAKE.index("make")], "cmake"]
    version = succeed([prefix / "bin/aotc", "--version"]).decode().split()[-1]
    for versions, is_found in ((f"0.0.1...<{version}", False), ("0.0.1...0.0.9", False), (f"0.0.1...{version}", True)):
        done = execute([*cmake, "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DRANGE={versions}"], project)
        assert (done.returncode == 0) == is_found, versions
    succeed([*cmake, "--build", "built"], project)
    succeed([project / "built" / "main"])


def check_pkg_config(prefix, folder):
    def ask(*words):
        return succeed(["env", f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig", "pkg-config", *words]).decode().split()

    assert ask("--modversion", "aotc") == succeed([prefix / "bin/aotc", "--version"]).decode().split()[-1:]
    builder = next((prefix / "share/doc/aotc/examples/builder").glob("*.c"))
    succeed(["cc", builder, *ask("--cflags", "--libs", "aotc"), "-o", "builder"], folder)
    succeed([prefix / "bin/aotc", "digits.onnx", "-o", "digits.c", "--runtime", "link", "--target", "portable"], folder)
    main = prefix / "share/doc/aotc/examples/digits/classify.c"
    succeed(["cc", "-I.", main, "digits.c", *ask("--cflags", "--libs", "aotc_rt"), "-o", "classify"], folder)


def test_installed(tmp_path):
    source, prefix, work = tmp_path / "source", tmp_path / "prefix", tmp_path / "work"
    copy_of_the_tree(source)
    succeed([*MAKE, "install", "PREFIX=/opt/aotc", f"DESTDIR={tmp_path}/removed"], source)
    succeed([*MAKE, "uninstall", "PREFIX=/opt/aotc", f"DESTDIR={tmp_path}/removed"], source)
    assert not [path for path in (tmp_path / "removed").rglob("*") if path.is_file()]
    succeed([*MAKE, "install", f"PREFIX={tmp_path}/moved"], source)
    (tmp_path / "moved").rename(prefix)
    shutil.rmtree(source)
    work.mkdir()
    check_compiles_and_verifies(prefix, work)
    check_manual(prefix, (prefix / "share/man/man1/aotc.1").read_text())
    check_completion(prefix)
    check_cmake(prefix, work)
    check_cmake_runtime_and_versions(prefix, work)
    check_pkg_config(prefix, work)


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs Debian's tools")
def test_debian_package(tmp_path):
    copy_of_the_tree(tmp_path / "source")
    succeed([*MAKE, "deb"], tmp_path / "source")
    (package,) = (tmp_path / "source" / "build").glob("aotc_*.deb")
    depends = succeed(["dpkg-deb", "--field", package, "Depends"])
    assert b"liblua5.4" in depends and b"libprotobuf-c" in depends
    succeed(["dpkg-deb", "--extract", package, tmp_path / "root"])
    shutil.rmtree(tmp_path / "source")
    check_compiles_and_verifies(tmp_path / "root" / "usr", tmp_path)
