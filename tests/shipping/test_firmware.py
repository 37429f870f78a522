"""--firmware. No framework is at hand, so each one's few calls have stand-ins."""

import pytest

from tests.support import AOTC, generate, graph, random_array
from tests.support.compiler import execute, succeed

ARDUINO = """#include <stdio.h>
#include <string.h>
struct {
    void begin(long) {}
    void print(unsigned long) {}
    void print(const char *) {}
    void println(const char *text) { puts(text); }
} Serial;
unsigned long micros() { return 0; }
void delay(int) {}
#include "Model/examples/TimeModel/TimeModel.ino"
int main() { setup(), loop(); }
"""

FRAMEWORKS = {
    "plain": "add_subdirectory(Model)",
    "esp-idf": """set(ESP_PLATFORM 1)
        function(idf_component_register _ source _ folder)
            add_library(words ${source})
            target_include_directories(words PUBLIC ${folder})
        endfunction()
        add_subdirectory(Model)""",
    "zephyr": """macro(zephyr_library_named name)
            add_library(${name} STATIC)
        endmacro()
        macro(zephyr_library_sources source)
            target_sources(words PRIVATE ${source})
        endmacro()
        macro(zephyr_include_directories folder)
            target_include_directories(words PUBLIC ${folder})
        endmacro()
        add_subdirectory(Model/zephyr)""",
}

COMMAND = [AOTC, "model.onnx", "-o", "Model/words.c", "--firmware", "--target", "cortex-m4", "--dim", "n=1..9"]


@pytest.fixture
def folder():
    text = "(float[1,n,4] x, float[4] k, float[4] old) => (y, new) { y = MatMul(x, w) new = Add(k, old) }"
    generated = generate(graph(text, w=random_array([4, 3])), "--dim", "n=1")
    (generated.folder / "Model").mkdir()
    (generated.folder / "main.cpp").write_text(ARDUINO)
    succeed([*COMMAND, "--state", "new=old", "--rows", "x", "--rows", "y"], generated.folder)
    yield generated.folder


def test_the_sketch_runs(folder):
    succeed(["gcc", "-c", "Model/words.c"], folder)
    succeed(["g++", "-std=gnu++11", "-Wall", "-Wextra", "-Werror", "-IModel", "main.cpp", "words.o"], folder)
    assert succeed(["./a.out"], folder) == b"success\n"
    assert "includes=words.h\n" in (folder / "Model/library.properties").read_text()


@pytest.mark.wide
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_cmake_takes_it(folder, framework):
    lines = ["cmake_minimum_required(VERSION 3.16)", "project(app C CXX)", FRAMEWORKS[framework]]
    lines += ["add_executable(app main.cpp)", "target_link_libraries(app words m)"]
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    succeed(["cmake", "-B", "built"], folder)
    succeed(["cmake", "--build", "built"], folder)
    assert succeed(["built/app"], folder) == b"success\n"


def test_it_replaces_only_its_own_files(folder):
    succeed(COMMAND, folder)
    source = (folder / "Model/words.c").read_text()
    (folder / "Model/CMakeLists.txt").write_text("project(mine)")
    done = execute([*COMMAND, "--name", "other"], folder)
    assert done.returncode == 2 and b"would replace Model/CMakeLists.txt" in done.stderr
    assert (folder / "Model/words.c").read_text() == source
    assert b"stands alone" in execute([*COMMAND, "--weights", "incbin"], folder).stderr
