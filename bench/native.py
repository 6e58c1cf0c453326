"""lc_compare for one instruction set, without the Python package's own work; and the read limit."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
from logits import Doubles, Logits, Pair
from timing import BUILD, core_count

from logitcheck import _native

ISA_NUMBERS = {"plain C": 1, "AVX2": 2, "AVX-512": 3, "NEON": 4}
ISA_FLAGS = {
    "AVX-512": {"avx512f", "avx512bw", "avx512dq"},
    "AVX2": {"avx2", "fma", "f16c"},
    "NEON": {"asimd"},
}
DEVICE_CPU = _native.DEVICES.index("cpu")


def describe(values: Logits) -> _native.Logits:
    dtype = _native.DTYPES["bfloat16" if values.dtype == np.uint16 else "float32"]
    rows, vocab = values.shape
    return _native.Logits(data=values.ctypes.data, dtype=dtype, batch=1, rows=rows, vocab=vocab)


def supported_isas() -> list[str]:
    """Widest first."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return [name for name, needed in ISA_FLAGS.items() if needed <= flags] + ["plain C"]


class Context:
    """An lc_context on the CPU."""

    def __init__(self, isa: str) -> None:
        self.handle = _native.Handle("lc_close")
        options = _native.Options(device=DEVICE_CPU, max_isa=ISA_NUMBERS[isa])
        _native.call("lc_open", byref(self.handle), byref(options))

    def compare(self, pair: Pair) -> Doubles:
        golden, port = describe(pair.golden), describe(pair.port)
        result = _native.Handle("lc_comparison_free")
        _native.call("lc_compare", self.handle, byref(golden), byref(port), None, byref(result))
        kl = np.empty(len(pair.golden))
        into = (c_void_p(kl.ctypes.data), c_size_t(len(kl)))
        _native.call("lc_comparison_per_token", result, c_size_t(0), b"kl", *into)
        return kl


class Reader:
    """Reads both arrays of a pair on all cores, and returns the xor of their words."""

    PREFETCH_BYTES = (0, 1024, 4096)

    def __init__(self) -> None:
        self.function = ctypes.CDLL(str(BUILD / "bench" / "libbench_read_limit.so")).bench_read_both
        self.function.argtypes = (c_void_p, c_void_p, c_int64, c_int64, c_int)
        self.function.restype = c_uint64

    def read(self, pair: Pair, prefetch_bytes: int) -> int:
        arrays = (pair.golden.ctypes.data, pair.port.ctypes.data)
        words = pair.golden.nbytes // 8
        return int(self.function(*arrays, words, prefetch_bytes // 8, core_count()))

    def verify(self, pair: Pair) -> None:
        golden, port = (
            int(np.bitwise_xor.reduce(side.reshape(-1).view(np.uint64)))
            for side in (pair.golden, pair.port)
        )
        if any(self.read(pair, distance) != golden ^ port for distance in self.PREFETCH_BYTES):
            raise SystemExit("the read limit did not read every word")
