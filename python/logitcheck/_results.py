"""What comparisons return."""

import json
from ctypes import byref, c_size_t, c_void_p
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native


class Result:
    """True when it passed. Its repr is the report that the command prints."""

    def __init__(self, kind: str, handle: c_void_p, strict: bool = False) -> None:
        if strict:
            _native.call(f"lc_{kind}_check_strict", handle)
        self._kind, self._handle = kind, handle
        self.passed: bool = getattr(_native.library, f"lc_{kind}_passed")(handle)

    def _render(self, report_format: int) -> str:
        return _native.take_text(f"lc_{self._kind}_report", self._handle, report_format)

    @cached_property
    def report(self) -> dict[str, Any]:
        """The command's JSON report."""
        return dict(json.loads(self._render(_native.JSON_REPORT)))

    @property
    def warnings(self) -> list[str]:
        return list(self.report["warnings"])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._render(_native.TEXT_REPORT).rstrip()


class Comparison(Result):
    """The outcome of compare()."""

    def __init__(self, handle: c_void_p, strict: bool = False) -> None:
        super().__init__("comparison", handle, strict)
        self.inconclusive: bool = _native.library.lc_comparison_is_inconclusive(handle)

    @cached_property
    def _summaries(self) -> list[_native.CaseSummary]:
        count = _native.library.lc_comparison_case_count(self._handle)
        summaries = [_native.CaseSummary() for _ in range(count)]
        for index, summary in enumerate(summaries):
            _native.call("lc_comparison_summary", self._handle, c_size_t(index), byref(summary))
        return summaries

    @staticmethod
    def per_token_names() -> list[str]:
        return [name.decode() for name in _native.items("lc_per_token_name")]

    def per_token(self, name: str) -> NDArray[np.float64]:
        """One value for each golden row: [rows], or [cases, rows] with NaN after shorter cases."""
        values = np.full((len(self._summaries), max(case.rows for case in self._summaries)), np.nan)
        for index, row in enumerate(values):
            into = (c_void_p(row.ctypes.data), c_size_t(len(row)))
            _native.call(
                "lc_comparison_per_token",
                self._handle,
                c_size_t(index),
                _native.encode(name),
                *into,
            )
        return values[0] if len(values) == 1 else values

    @cached_property
    def kl(self) -> NDArray[np.float64]:
        """KL(golden || port) for each token, with 0 where a row is masked or skipped."""
        return self.per_token("kl")

    @property
    def max_kl(self) -> float:
        return float(np.max([case.max_kl for case in self._summaries]))
