"""The structs of a generated header, as ctypes sees them."""

import ctypes
import re
from typing import Any

NUMBERS: dict[str, Any] = {
    "int": ctypes.c_int,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    **{f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}

STRUCT = re.compile(r"^typedef struct \{\n((?: .*\n)*)\} (\w+);", re.MULTILINE)
# A comment follows its member, or stands above it where the line would be too long.
MEMBERS = re.compile(
    r"(?:/\* (?P<above>(?:(?!\*/).)*?)\s+\*/\s+)?(?:const\s+)?(?P<base>\w+)\s+(?P<declarators>[^;/]+);"
    r"(?: +/\* (?P<after>.*?)\s+\*/)?",
    re.DOTALL,
)
DECLARATOR = re.compile(r"(\*?)\s*(\w+)(?:\[(\d+)\])?")


class Header:
    def __init__(self, text: str) -> None:
        self.text = text
        self.bodies = {name: body for body, name in STRUCT.findall(text)}

    def prefixes(self) -> list[str]:
        """Of each entry point's functions and structs: "net", or "net_encoder"."""
        return re.findall(r"^NET_API\s+int\s+(\w+)_run\(", self.text, re.MULTILINE)

    def macro(self, name: str) -> int:
        """0 if it is not defined."""
        found = re.search(rf"^#define {name} (\d+)", self.text, re.MULTILINE)
        return int(found[1]) if found else 0

    def comments(self, struct: str) -> dict[str, str]:
        """By field, in order."""
        return {
            name: re.sub(r"\n +\* ", " ", above or after)
            for above, _, declarators, after in MEMBERS.findall(self.bodies.get(struct, ""))
            for _, name, _ in DECLARATOR.findall(declarators)
        }

    def struct(self, name: str) -> Any:
        fields = [
            (field, self.field_type(base, bool(star), length))
            for _, base, declarators, _ in MEMBERS.findall(self.bodies[name])
            for star, field, length in DECLARATOR.findall(declarators)
        ]
        return type(name, (ctypes.Structure,), {"_fields_": fields})

    def field_type(self, base: str, is_pointer: bool, length: str) -> Any:
        if not is_pointer:
            return NUMBERS[base] * int(length) if length else NUMBERS[base]
        if base.endswith("_info"):
            return ctypes.POINTER(self.struct(base))
        return ctypes.c_char_p if base == "char" else ctypes.c_void_p
