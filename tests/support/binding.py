"""Reading a generated header, and writing the C that calls the model through plain arrays."""

import dataclasses
import re

import numpy as np
import onnx


@dataclasses.dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype
    shape: tuple[int, ...]  # the largest


@dataclasses.dataclass(frozen=True)
class Size:
    """A size chosen at run time, and the first dimension of an input that equals it."""

    name: str
    input: int
    axis: int


@dataclasses.dataclass(frozen=True)
class Info:
    """What net_info says."""

    workspace_size: int
    state_size: int
    target: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    sizes: list[Size]


def parse_info(description: str) -> Info:
    """Reads what model_describe printed: a line an item, with names in hexadecimal."""
    items: dict[str, list[tuple[str, list[int]]]] = {"model": [], "input": [], "output": [], "size": []}
    for line in description.splitlines():
        kind, name, *numbers = line.split(" ")
        items[kind].append((bytes.fromhex(name).decode(errors="replace"), [int(number) for number in numbers]))
    inputs, outputs = (
        [Tensor(name, onnx.helper.tensor_dtype_to_np_dtype(dtype), tuple(shape)) for name, (dtype, *shape) in tensors]
        for tensors in (items["input"], items["output"])
    )
    target, (workspace_size, state_size) = items["model"][0]
    sizes = [Size(name, *place) for name, place in items["size"]]
    return Info(workspace_size, state_size, target, inputs, outputs, sizes)


def struct_fields(header: str, struct: str) -> list[tuple[str, str]]:
    """The name and kind of each field: "pointer", "array" or "number"."""
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    body = re.search(rf"\{{([^{{}}]*)\}}\s*{struct};", code)
    assert body, f"the header declares no {struct}"
    fields = re.findall(r"(\*?)\s*(\w+)(\[\w+\])?;", body[1])
    return [(name, "pointer" if star else "array" if length else "number") for star, name, length in fields]


def binding(header: str, prefix: str = "net") -> str:
    """C that defines the model_ functions of harness.c. The pointers and the numbers of the inputs struct come from
    two arrays, in the struct's order."""
    inputs, outputs = (struct_fields(header, f"{prefix}_{side}") for side in ("inputs", "outputs"))

    seeds = re.findall(r"uint64_t (seed\w*);", header)  # they stay 0

    by_rows = re.findall(r"_row_(reader|writer) \*(\w+);[^;]*?using\s+(\w+)[^;]*?void \*(\w+);", header)
    extras = ["pool", *seeds, *(name for _, function, _, context in by_rows for name in (function, context))]

    def through_functions(kind: str, struct: str) -> str:
        """The array is then the function's alone."""
        return "".join(
            f"    row_port {context}_{kind} = {{(char *){struct}.{array}, 0}};\n"
            f"    {struct}.{array} = 0, {struct}.{function} = {kind}, {struct}.{context} = &{context}_{kind};\n"
            for its_kind, function, array, context in by_rows
            if its_kind == kind
        )

    def fill(struct: str, fields: list[tuple[str, str]], kind: str, array: str) -> str:
        names = [name for name, its_kind in fields if its_kind == kind and name not in extras]
        return "".join(f"    {struct}.{name} = {array}[{index}];\n" for index, name in enumerate(names))

    has_pool = ("pool", "pointer") in inputs
    start = (
        f"    {prefix}_inputs in = {{0}};\n    {prefix}_outputs out = {{0}};\n    int status = 0;\n"
        + fill("in", inputs, "pointer", "inputs")
        + fill("in", inputs, "number", "sizes")
        + "    in.pool = pool;\n" * has_pool
        + "    (void)in, (void)out, (void)inputs, (void)sizes;\n"
    )
    arrays = "".join(f"out.{name}, " for name, kind in outputs if kind == "array")
    finish = f"    if (status == 0) copy_shapes((const int64_t *[]){{{arrays}0}}, shapes);\n    return status;\n"
    has_shapes = re.search(rf"\bint {prefix}_shapes\(", header)
    return (
        (BINDING + ROWS * bool(by_rows) + (WITH_POOL if has_pool else WITHOUT_POOL) + CALLS)
        .replace("net_", f"{prefix}_")
        .format(
            prefix=prefix,
            shapes=start + f"    status = {prefix}_shapes(&in, &out);\n" + finish if has_shapes else NO_SHAPES,
            run=start
            + fill("out", outputs, "pointer", "outputs")
            + through_functions("reader", "in")
            + through_functions("writer", "out")
            + f"    status = {prefix}_run(workspace, &in, &out);\n"
            f"{finish}",
        )
    )


BINDING = r"""#include "{prefix}.h"
#include <stdint.h>
int printf(const char *format, ...);

static void print_name(const char *kind, const char *name) {{
    printf("%s ", kind);
    while (*name) printf("%02x", (unsigned)(unsigned char)*name++);
}}

static void print_tensors(const char *kind, const net_tensor_info *tensors, int count) {{
    for (int i = 0; i < count; i++) {{
        print_name(kind, tensors[i].name);
        printf(" %d", (int)tensors[i].type);
        for (int axis = 0; axis < (int)tensors[i].rank; axis++) printf(" %lld", (long long)tensors[i].shape[axis]);
        printf("\n");
    }}
}}

void model_describe(void) {{
    const net_model_info *info = net_info();
    print_name("model", info->target);
    printf(" %lld %lld\n", (long long)info->workspace_size, (long long)info->state_size);
    print_tensors("input", info->inputs, (int)info->input_count);
    print_tensors("output", info->outputs, (int)info->output_count);
    for (int i = 0; i < (int)info->size_count; i++) {{
        print_name("size", info->sizes[i].name);
        printf(" %d %d\n", (int)info->sizes[i].input, (int)info->sizes[i].axis);
    }}
}}

static void copy_shapes(const int64_t **reported, int64_t (*shapes)[10]) {{
    const net_model_info *info = net_info();
    for (int i = 0; *reported; i++) {{
        for (int axis = 0; axis < (int)info->outputs[i].rank; axis++) shapes[i][axis] = (*reported)[axis];
        if (info->outputs[i].rank > 0) reported++;
    }}
}}
"""

ROWS = """
#include <stdlib.h>
#include <string.h>

typedef struct {{
    char *array;
    size_t next;
}} row_port;

static char *rows_at(void *context, size_t row_bytes, size_t first, size_t count) {{
    row_port *port = context;
    if (first != port->next || !count) abort();
    port->next += count;
    return port->array + first * row_bytes;
}}

void reader(void *context, void *rows, size_t row_bytes, size_t first, size_t count) {{
    memcpy(rows, rows_at(context, row_bytes, first, count), count * row_bytes);
}}

void writer(void *context, const void *rows, size_t row_bytes, size_t first, size_t count) {{
    memcpy(rows_at(context, row_bytes, first, count), rows, count * row_bytes);
}}
"""

NO_SHAPES = "    (void)inputs, (void)sizes, (void)shapes;\n    return 0;\n"

WITH_POOL = """
static net_threads threads;
static const net_pool *pool;
void model_start_threads(int count) {{ pool = net_threads_start(&threads, count); }}
void model_stop_threads(void) {{ net_threads_stop(&threads); }}
"""

WITHOUT_POOL = """
void model_start_threads(int count) {{ (void)count; }}
void model_stop_threads(void) {{}}
"""

CALLS = """
int model_shapes(void **inputs, const int64_t *sizes, int64_t (*shapes)[10]) {{
{shapes}}}

int model_run(void *workspace, void **inputs, const int64_t *sizes, void **outputs, int64_t (*shapes)[10]) {{
{run}}}
"""
