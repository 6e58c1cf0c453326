"""From --engine to a class. A module imports its engine only when it is constructed."""

from __future__ import annotations

import importlib
import os
import re
import runpy
import sys

from .._errors import Error
from ._engine import Engine

_ENGINES = {
    "llama.cpp": "llama_cpp.LlamaCpp",
    "vllm": "_vllm.Vllm",
    "onnx": "_onnx.Onnx",
    "transformers": "_transformers.Transformers",
    "http": "_server.Server",
    "https": "_server.Server",
}
_OWN_PORT = re.compile(r"(.+?\.py)(?::(.*))?")


def is_own_port(spec: str) -> bool:
    return spec.partition(":")[0] not in _ENGINES and _OWN_PORT.fullmatch(spec) is not None


def _read_port(path: str) -> type[Engine]:
    if not os.path.isfile(path):
        raise Error(f"{path}: no such file")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))  # as when it is run as a script
    values = runpy.run_path(path, run_name="port").values()
    ports = [x for x in values if isinstance(x, type) and issubclass(x, Engine)]
    ports = [port for port in ports if port.__module__ == "port"]
    if len(ports) != 1:
        raise Error(f"{path} must define one subclass of logitcheck.engines.Engine")
    return ports[0]


def find_engine(spec: str) -> tuple[type[Engine], str]:
    """With its argument. This runs a user's file."""
    name, _, argument = spec.partition(":")
    if name in _ENGINES:
        module, _, kind = _ENGINES[name].partition(".")
        engine = getattr(importlib.import_module(f".{module}", __package__), kind)
        return engine, spec if name.startswith("http") else argument
    if match := _OWN_PORT.fullmatch(spec):
        return _read_port(match[1]), match[2] or ""
    if meant := {".gguf": "llama.cpp", ".onnx": "onnx"}.get(os.path.splitext(spec)[1], ""):
        raise Error(f"'{spec}' names no engine; did you mean {meant}:{spec}?")
    raise Error(f"unknown engine '{name}'; there are {', '.join(_ENGINES)} and FILE.py")
