"""Progress on stderr: a bar on a terminal, and a rare line in a log."""

from __future__ import annotations

import sys
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]


def progress(task: str, unit: str, total: int | None = None) -> Any:
    pause = 0.2 if sys.stderr.isatty() else 20
    return tqdm(desc=task, unit=f" {unit}", total=total, delay=5, mininterval=pause, leave=False)
