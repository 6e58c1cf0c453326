"""`check` and `record`, from the flags that cli/engine.c has read."""

from __future__ import annotations

import json
import os
import sys
from contextlib import redirect_stdout
from typing import Any

from . import _native, remote
from ._check import check
from ._errors import Error
from ._record import record
from ._text import valid, visible
from .golden._output import check_destination, replacing


def _keywords(argv: list[str]) -> dict[str, Any]:
    keywords = {name.replace("-", "_"): value for name, value in json.loads(argv[1]).items()}
    keywords["images"] = keywords.pop("image")
    return keywords


def _write(location: str, text: str) -> None:
    if location == "-":
        sys.stdout.write(text)
        return
    with remote.writable(location) as path, replacing(path) as file:
        file.write(text.encode())


def _check_outputs(outputs: list[str | None], inputs: list[str]) -> None:
    paths = [path for path in outputs if path and path != "-"]
    for path in paths:
        check_destination(path, inputs)
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise Error("two outputs name the same file")


def _engine_files(spec: str) -> list[str]:
    return [word for part in spec.split(":") for word in part.split(",")]


def run_check(argv: list[str]) -> int:
    keywords = _keywords(argv)
    json_path, html, strict = (keywords.pop(name, None) for name in ("json", "html", "strict"))
    keywords["cache"] = not keywords.pop("no_cache")
    _check_outputs([json_path, html], [*keywords["images"], *_engine_files(keywords["engine"])])
    # Libraries and remote code print as they please; stdout is for the report.
    with redirect_stdout(sys.stderr):
        result = check(**keywords)
    for path, kind in ((json_path, _native.JSON_REPORT), (html, _native.HTML_REPORT)):
        if path:
            _write(path, result._render(kind))
    if "-" not in (json_path, html):
        has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        _write("-", result._render(_native.COLOURED_REPORT if has_colour else _native.TEXT_REPORT))
    sys.stdout.flush()
    if result.obstacle:
        raise Error(f"inconclusive: {result.obstacle}")
    if strict:
        _native.call("lc_engine_check_check_strict", result._handle)
    return int(not result.passed)


def run_record(argv: list[str]) -> int:
    keywords = _keywords(argv)
    json_path, output = keywords.pop("json"), keywords["output"]
    inputs = [keywords["golden"], *keywords["images"], *_engine_files(keywords["engine"])]
    _check_outputs([json_path, output], inputs)
    engine = record(**keywords)
    if json_path:
        report = {"schema": 1, "passed": True, "engine": engine, "outputs": [valid(output)]}
        _write(json_path, f"{json.dumps(report)}\n")
    if json_path != "-":
        words = f"{engine['name']} {engine['version']} in {engine['precision']}"
        print(visible(f"wrote {output}, from {words}"))
    return 0
