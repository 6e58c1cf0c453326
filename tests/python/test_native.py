"""Holds the binding's structs and constants to the public headers."""

import ctypes
import os
import re

import pytest
from command import ROOT, output_of

from logitcheck import _native

HEADERS = "".join(path.read_text() for path in sorted(ROOT.glob("include/logitcheck/*.h")))
CODE = re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.S)
STRUCTS = dict(re.findall(r"typedef struct (lc_\w+) \{(.*?)\}", CODE, re.S))
del STRUCTS["lc_grid"]  # passed as int64 [N, 3]

SCALARS = {
    ctypes.c_bool: "bool",
    ctypes.c_double: "double",
    ctypes.c_int64: "int64_t",
    ctypes.c_size_t: "size_t",
}


def evaluate(expressions):
    lines = "".join(f'printf("%lld\\n", (long long)({text}));\n' for text in expressions)
    with open("probe.c", "w") as file:
        file.write(
            f"#include <logitcheck/logitcheck.h>\n#include <stdio.h>\nint main() {{{lines}}}"
        )
    output_of(os.environ.get("CC", "cc"), f"-I{ROOT}/include", "probe.c", "-o", "probe")
    return dict(zip(expressions, map(int, output_of("./probe").split()), strict=True))


def class_of(struct):
    name = "Failure" if struct == "lc_error" else struct[3:].title().replace("_", "")
    return getattr(_native, name)


def fields_of(struct):
    return [field for base in reversed(struct.__mro__) for field in vars(base).get("_fields_", ())]


@pytest.mark.parametrize("struct", STRUCTS)
def test_every_field_has_the_header_s_name_place_and_type(struct):
    ours = class_of(struct)
    declared = re.findall(r"(\w+)(?:\[\w+\])?\s*[,;]", STRUCTS[struct])
    assert [name for name, _ in fields_of(ours)] == declared
    expected = {f"sizeof({struct})": ctypes.sizeof(ours)}
    for name, kind in fields_of(ours):
        member = f"(({struct} *)0)->{name}"
        expected[f"offsetof({struct}, {name})"] = getattr(ours, name).offset
        expected[f"sizeof({member})"] = getattr(ours, name).size
        for scalar, spelled in SCALARS.items():
            expected[f"_Generic({member}, {spelled}: 1, default: 0)"] = int(kind is scalar)
    assert evaluate(expected) == expected


def test_a_grid_is_three_integers():
    expected = {"sizeof(lc_grid)": 24, "offsetof(lc_grid, h)": 8, "offsetof(lc_grid, w)": 16}
    assert evaluate(expected) == expected


def enumerator_of(dtype):
    name = re.sub(r"^(b?f)loat|^(u)int|^(i)nt", r"\1\2\3", dtype).replace("complex64", "c64_parts")
    return re.sub(r"fnu?$", "", name)


def test_constants_have_the_header_s_values():
    expected = {
        "LC_UNSET": _native.UNSET,
        "LC_MAX_RANK": _native.MAX_RANK,
        "LC_MEMORY_HOST": _native.HOST,
        "LC_MEMORY_CUDA": _native.CUDA,
        "LC_REPORT_TEXT": _native.TEXT_REPORT,
        "LC_REPORT_JSON": _native.JSON_REPORT,
        "LC_ERROR_MEMORY": _native.OUT_OF_MEMORY,
        "LC_ERROR_DEVICE": _native.DEVICE_FAILURE,
    }
    for prefix, names in {
        "LC_DEVICE_": _native.DEVICES,
        "LC_IMAGE_BACKEND_": _native.IMAGE_BACKENDS,
        "LC_LAYOUT_": _native.LAYOUTS,
        "LC_DTYPE_": [enumerator_of(name) for name in _native.DTYPE_NAMES],
    }.items():
        ours = {prefix + name.upper(): number for number, name in enumerate(names)}
        assert set(ours) == set(re.findall(rf"({prefix}\w+) = \d", CODE))
        expected |= ours
    assert evaluate(expected) == expected
    assert len(_native.DTYPE_SIZES) == len(_native.DTYPE_NAMES)
