"""The public C API through ctypes, which releases the GIL during every call."""

import ctypes
import itertools
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from pathlib import Path
from typing import Any

from ._errors import DeviceError, Error
from ._text import visible

UNSET = -1
MAX_RANK = 8
HOST, CUDA = 0, 1
TEXT_REPORT, JSON_REPORT, COLOURED_REPORT, HTML_REPORT = range(4)
NOTE, UNTESTED, OBSTACLE = range(3)
OUT_OF_MEMORY, DEVICE_FAILURE = 6, 7

# Each in the order of its enumeration.
DEVICES = ("auto", "cpu", "cuda")
IMAGE_BACKENDS = ("torchvision", "pil", "pil13")
USUAL_BACKEND = -1
LAYOUTS = ("patches", "maxtext", "cthw")
DTYPE_NAMES = (
    "float32", "bfloat16", "float16", "float64", "bool", "uint8", "int8", "uint16", "int16",
    "uint32", "int32", "uint64", "int64", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz",
    "float8_e5m2fnuz", "float8_e8m0fnu", "float4_packed", "float6_e2m3_packed",
    "float6_e3m2_packed", "complex64",
)  # fmt: skip
DTYPE_SIZES = (4, 2, 2, 8, 1, 1, 1, 2, 2, 4, 4, 8, 8, 1, 1, 1, 1, 1, 1, 1, 1, 4)
DTYPES = {name: number for number, name in enumerate(DTYPE_NAMES)}


def _fields(**types: Any) -> tuple[tuple[str, Any], ...]:
    return tuple(types.items())


class Sized(ctypes.Structure):
    """A struct that starts with its size."""

    _fields_ = _fields(size=c_size_t)

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class Failure(ctypes.Structure):
    _fields_ = _fields(status=c_int, message=c_char * 1024)


class Options(Sized):
    _fields_ = _fields(
        threads=c_int,
        device=c_int,
        device_index=c_int,
        max_isa=c_int,
        map_files=c_bool,
        progress=c_void_p,
        progress_user=c_void_p,
        raw_dtype=c_int,
        raw_rank=c_int,
        raw_shape=c_int64 * MAX_RANK,
    )


class Array(Sized):
    _fields_ = _fields(
        name=c_char_p,
        data=c_void_p,
        dtype=c_int,
        rank=c_int,
        shape=c_int64 * MAX_RANK,
        memory=c_int,
    )


class Logits(Sized):
    _fields_ = _fields(
        path=c_char_p,
        data=c_void_p,
        dtype=c_int,
        memory=c_int,
        batch=c_int64,
        rows=c_int64,
        vocab=c_int64,
        row_stride=c_int64,
        batch_stride=c_int64,
        tokens=c_void_p,
        attention_mask=c_void_p,
        dump=c_void_p,
    )


class CompareOptions(Sized):
    _fields_ = _fields(
        max_kl_div=c_double,
        max_mean_kl=c_double,
        atol=c_double,
        rtol=c_double,
        model=c_char_p,
        mask_ids=c_void_p,
        mask_id_count=c_size_t,
        no_mask=c_bool,
        skip_masked=c_bool,
        tokens=c_void_p,
        token_count=c_size_t,
        skip_first_token=c_bool,
        token_size=c_int64,
        clip_logits_epsilon=c_double,
        top_k=c_int,
        tokenizer=c_char_p,
        stream=c_void_p,
        lm_head=c_void_p,
        port_lm_head=c_void_p,
        logit_scale=c_double,
        soft_cap=c_double,
        accept_lower_bound=c_bool,
        noise_floor=c_char_p,
        noise_floor_set=c_void_p,
        precision=c_char_p,
    )


class CaseSummary(Sized):
    _fields_ = _fields(
        passed=c_bool,
        rows=c_int64,
        vocab=c_int64,
        compared_rows=c_int64,
        max_kl=c_double,
        max_kl_row=c_int64,
        mean_kl=c_double,
        max_abs_diff=c_double,
    )


class ShardStates(ctypes.Structure):
    _fields_ = _fields(bytes=c_void_p, size=c_size_t)


class TensorSet(Sized):
    _fields_ = _fields(
        path=c_char_p, arrays=POINTER(Array), array_count=c_size_t, metadata=POINTER(c_char_p)
    )


class TensorsOptions(Sized):
    _fields_ = _fields(
        atol=c_double,
        rtol=c_double,
        max_error_ratio=c_double,
        max_ulp=c_int64,
        rules=c_char_p,
        strict_dtype=c_bool,
        stream=c_void_p,
    )


class DiagnoseOptions(Sized):
    _fields_ = _fields(
        model=c_char_p,
        noise_floor=c_char_p,
        image=c_char_p,
        rules=c_char_p,
        tokenizer=c_char_p,
        compare=c_void_p,
        replay=c_void_p,
    )


class ReplayOptions(Sized):
    _fields_ = _fields(socket=c_int, model=c_char_p, budget=c_double)


class EngineCheckOptions(Sized):
    _fields_ = _fields(
        model=c_char_p,
        max_quantisation_kl=c_double,
        accept_lower_bound=c_bool,
    )


class Probe(Sized):
    _fields_ = _fields(
        name=c_char_p,
        port=c_char_p,
        golden=c_char_p,
        on_weights=c_char_p,
        on_pixels=c_char_p,
        floor=c_char_p,
        quantised_floor=c_char_p,
        model_folder=c_char_p,
        image=c_char_p,
        reading=c_char_p,
        replay=c_void_p,
    )


class CauseEntry(ctypes.Structure):
    _fields_ = _fields(id=c_char_p, stage=c_char_p, advice=c_char_p)


class Image(Sized):
    _fields_ = _fields(
        path=c_char_p,
        encoded=c_char_p,
        encoded_size=c_size_t,
        rgb=c_void_p,
        height=c_int64,
        width=c_int64,
        row_stride=c_int64,
    )


class PreprocessOptions(Sized):
    _fields_ = _fields(
        model=c_char_p,
        backend=c_int,
        layout=c_int,
        min_pixels=c_int64,
        max_pixels=c_int64,
        exif=c_bool,
        video=c_bool,
        keep_all_frames=c_bool,
        fps=c_double,
        tokens=c_void_p,
        token_count=c_size_t,
    )


class Prompt(Sized):
    _fields_ = _fields(
        tokens=c_void_p,
        attention_mask=c_void_p,
        batch=c_int64,
        length=c_int64,
        image_grids=c_void_p,
        image_count=c_size_t,
        video_grids=c_void_p,
        video_count=c_size_t,
        seconds_per_grid=c_void_p,
    )


def _load_library() -> ctypes.CDLL:
    """An installed package holds the library; a checkout has it in its build folder."""
    package = Path(__file__).resolve().parent
    for folder in (package, Path(os.environ.get("LOGITCHECK_BUILD", package.parents[1] / "build"))):
        if (folder / "liblogitcheck.so").exists():
            return ctypes.CDLL(str(folder / "liblogitcheck.so"))
    message = "liblogitcheck.so was not found: install the package, or build the project"
    if sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)] == "logitcheck":
        print(f"logitcheck: {message}", file=sys.stderr)
        raise SystemExit(2)  # A traceback's exit 1 would blame the port.
    raise ImportError(message)


library = _load_library()
for _name in (
    "lc_version",
    "lc_per_token_name",
    "lc_reserved_name",
    "lc_arrays_metadata_key",
    "lc_arrays_metadata",
    "lc_arrays_warning",
    "lc_engine_check_obstacle",
):
    getattr(library, _name).restype = c_char_p
library.lc_diagnosis_passed.restype = library.lc_comparison_is_inconclusive.restype = c_bool
library.lc_engine_check_passed.restype = c_bool
library.lc_arrays_next_case.restype = c_void_p
library.lc_cause_at.restype = POINTER(CauseEntry)
library.lc_arrays_count.restype = library.lc_comparison_case_count.restype = c_size_t
library.lc_comparison_passed.restype = library.lc_tensor_comparison_passed.restype = c_bool


def items(function: str, *arguments: object) -> Iterator[Any]:
    """What a function returns from index 0 until NULL."""
    for index in itertools.count():
        item = getattr(library, function)(*arguments, c_size_t(index))
        if not item and item != b"":
            return
        yield item


RESERVED_NAMES = frozenset(name.decode() for name in items("lc_reserved_name"))


def call(function: str, *arguments: object) -> None:
    """Calls a function that returns a status. Integers must be given as their ctypes type."""
    failure = Failure()
    status = getattr(library, function)(*arguments, byref(failure))
    if status:
        message = os.fsdecode(failure.message)
        if status == OUT_OF_MEMORY:
            raise MemoryError(visible(message))
        raise DeviceError(message) if status == DEVICE_FAILURE else Error(message)


def with_cuda_versions(message: str) -> str:
    failure = Failure(message=os.fsencode(message)[: Failure.message.size - 1])
    library.lc_add_cuda_versions(byref(failure))
    return os.fsdecode(failure.message)


class Handle(c_void_p):
    """A pointer that is freed with its last reference."""

    def __init__(self, free: str) -> None:
        super().__init__()
        self.release = (getattr(library, free), byref)

    def __del__(self) -> None:
        free, address_of = self.release
        free(address_of(self))


def take_text(function: str, *arguments: object) -> str:
    text = c_char_p()
    call(function, *arguments, byref(text))
    try:
        return (text.value or b"").decode(errors="replace")
    finally:
        library.lc_free(text)


def encode(text: "str | os.PathLike[str] | None") -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and b"\0" in encoded:
        raise Error(f"{text!r} holds a NUL character")
    return encoded


def encode_pairs(metadata: Mapping[str, str]) -> ctypes.Array[c_char_p]:
    """Keys and values in turn, and then NULL."""
    texts = [encode(text) for pair in metadata.items() for text in pair]
    return (c_char_p * (len(texts) + 1))(*texts)


def given(name: str, number: float | None) -> float:
    """The library reads -1 as an option that was not given, which would drop a gate."""
    if number is not None and not 0 <= number < 2**63:
        raise Error(f"{name} must be finite and not negative, not {number}")
    return UNSET if number is None else number


def _dtype_number(dtype: Any) -> int:
    """From a name such as bfloat16 or bf16, or from any framework's dtype."""
    name = str(getattr(dtype, "__name__", dtype)).lower().removeprefix("torch.")
    kinds = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
    name = re.sub(r"^(b?f|i|u)(?=\d+$)", lambda short: kinds[short[1]], name)
    if name not in DTYPES:
        raise Error(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    return DTYPES[name]


def _open(device: str, threads: int, **raw_layout: Any) -> Handle:
    kind, _, index = device.partition(":")
    if kind not in DEVICES or (index and not (kind == "cuda" and index.isdigit())):
        raise Error(f"device must be auto, cpu or cuda[:N], not {device!r}")
    options = Options(
        threads=threads, device=DEVICES.index(kind), device_index=int(index or 0), **raw_layout
    )
    handle = Handle("lc_close")
    call("lc_open", byref(handle), byref(options))
    return handle


_contexts = threading.local()


def context(
    device: str = "auto", threads: int = 0, dtype: Any = None, shape: Sequence[int] | None = None
) -> Handle:
    """A context serves one thread at a time, and is kept because it holds the GPU's buffers.

    One that reads raw files of `dtype` and `shape` is not kept, since each shape would add one.
    """
    if dtype is not None or shape is not None:
        if dtype is None or shape is None:
            raise Error("dtype and shape go together")
        if not 1 <= len(shape) <= MAX_RANK:
            raise Error(f"shape must have 1 to {MAX_RANK} sizes, not {len(shape)}")
        number = _dtype_number(dtype)
        return _open(device, threads, raw_dtype=number, raw_rank=len(shape), raw_shape=tuple(shape))
    known: dict[tuple[str, int], Handle] = _contexts.__dict__.setdefault("known", {})
    if (device, threads) not in known:
        known[device, threads] = _open(device, threads)
    return known[device, threads]
