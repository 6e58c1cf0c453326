"""The library's side of a check."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence
from ctypes import byref, c_bool, c_char_p, c_size_t, c_void_p
from typing import Any

from .. import _native
from .._replay import serve_during
from .._results import Result


class EngineCheck(Result):
    """The outcome of check()."""

    def __init__(self, handle: c_void_p, strict: bool = False) -> None:
        super().__init__("engine_check", handle, strict)
        reason = _native.library.lc_engine_check_obstacle(handle)
        self.obstacle: str | None = reason and reason.decode(errors="replace")  # why inconclusive

    @property
    def causes(self) -> list[str]:
        """Their ids; `report` has the evidence."""
        return [cause["id"] for cause in self.report["causes"]]

    @property
    def html(self) -> str:
        return self._render(_native.HTML_REPORT)


class Judge:
    def __init__(self, options: _native.EngineCheckOptions, threads: int, budget: float) -> None:
        self._context, self._budget = _native.context("cpu", threads), budget
        self._model_name = options.model
        self.handle = _native.Handle("lc_engine_check_free")
        _native.call("lc_engine_check_open", byref(options), byref(self.handle))

    def _call(self, function: str, *arguments: object) -> None:
        _native.call(f"lc_engine_check_{function}", self.handle, *arguments)

    @property
    def weights(self) -> dict[str, Any]:
        """The report's field, so far."""
        report = _native.take_text("lc_engine_check_report", self.handle, _native.JSON_REPORT)
        return json.loads(report)["weights"] or {"passed": True, "quantised": 0}

    def describe(self, *name_version_precision: str) -> None:
        self._call("describe", *map(_native.encode, name_version_precision))

    def remark(self, kind: int, text: str) -> None:
        self._call("add_remark", kind, _native.encode(text))

    def add_weights(self, original: str, path: str) -> bool:
        """Whether their values differ from the original's."""
        differ = c_bool()
        paths = map(_native.encode, (original, path))
        self._call("add_weights", self._context, *paths, byref(differ))
        return differ.value

    def nearest(self, port: str, dumps: Sequence[str], by_pixels: bool) -> int:
        index, paths = c_size_t(), (c_char_p * len(dumps))(*map(_native.encode, dumps))
        arguments = (_native.encode(port), paths, c_size_t(len(dumps)), c_bool(by_pixels))
        _native.call("lc_find_nearest_dump", self._context, *arguments, byref(index))
        return index.value

    def add_probe(self, model: Any, **fields: str | None) -> None:
        """`fields` are those of lc_probe, and `model` is replayed."""

        def call(socket: int) -> None:
            replay = _native.ReplayOptions(
                socket=socket, model=self._model_name, budget=self._budget
            )
            texts = {name: _native.encode(text) for name, text in fields.items()}
            probe = _native.Probe(replay=ctypes.addressof(replay), **texts)
            self._call("add_probe", self._context, byref(probe))

        serve_during(call, model, (), "cpu", False)
