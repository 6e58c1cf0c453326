"""Times `logitcheck check` on the small Qwen3-VL through llama.cpp, and who takes that time.

llama-cli must be on the PATH.
"""

from __future__ import annotations

import importlib
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import logitcheck

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
# What waits for the engine, and what imports, loads and runs the reference.
OTHERS = {
    "the engine": ["engines._session.Session._ask"],
    "the reference": [
        "_check._reference.Reference.__init__",
        "_check._reference.Reference._run",
        "_check._reference.Reference.model",
        "_check._probes.Maker.__init__",
        "_check._probes.Maker._encode",
        "reference._runner.Runner.run",
    ],
}
# A replay waits for the library here, which is our time again.
OURS_WITHIN = "reference._channel.Channel.receive"


def _count_time(path: str, owner: str, spent_by: Counter[str], stack: list[str]) -> None:
    module, kind, name = path.rsplit(".", 2)
    target = getattr(importlib.import_module(f"logitcheck.{module}"), kind)
    method: Callable[..., Any] = getattr(target, name)

    def timed(*args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter_ns()
        stack.append(owner)
        try:
            return method(*args, **kwargs)
        finally:
            spent = time.perf_counter_ns() - start
            spent_by[stack.pop()] += spent
            spent_by[stack[-1]] -= spent

    setattr(target, name, timed)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["LOGITCHECK_CACHE"] = str(folder / "cache")
        model = runpy.run_path(str(EXAMPLES / "tiny_qwen3_vl.py"))["save_model"](folder / "tiny")
        files = [folder / "model.gguf", folder / "mmproj.gguf"]
        subprocess.check_call([sys.executable, EXAMPLES / "tiny_gguf.py", model, *files])
        spec = f"llama.cpp:{files[0]},{files[1]}"
        for cache in ("an empty cache", "a full cache"):
            start = time.perf_counter()
            words = [sys.executable, "-m", "logitcheck", "check", model, "--engine", spec]
            done = subprocess.run(words, capture_output=True, text=True, check=False)
            assert "letterbox" in done.stdout, done.stderr
            print(f"the command, with {cache}: {time.perf_counter() - start:.1f} s")

        spent: Counter[str] = Counter()
        stack = ["logitcheck"]
        for owner, paths in (OTHERS | {"logitcheck": [OURS_WITHIN]}).items():
            for path in paths:
                _count_time(path, owner, spent, stack)
        first = time.perf_counter_ns()
        logitcheck.check(model, spec, cache=False)
        spent["logitcheck"] += time.perf_counter_ns() - first
        for owner, nanoseconds in spent.most_common():
            print(f"without imports, {owner}: {nanoseconds / 1e9:.1f} s")


if __name__ == "__main__":
    main()
