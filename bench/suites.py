"""Measures how `logitcheck run` grows with its cases, and prints a Markdown table."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import BUILD


def seconds_of(folder: Path, *flags: str) -> float:
    start = time.perf_counter()
    words = [str(BUILD / "logitcheck"), "run", "suite.yaml", "--baseline=baseline.json", *flags]
    subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    print("| Cases | Recording a baseline, s | Against it, s |\n| --- | --- | --- |")
    for count in (1_000, 20_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "golden.npy", np.eye(4))
            np.save(folder / "port.npy", np.eye(4))
            cases = [{"name": f"case-{index}"} for index in range(count)]
            suite = {"defaults": {"golden": "golden.npy", "port": "port.npy"}, "cases": cases}
            (folder / "suite.yaml").write_text(json.dumps(suite))
            times = (seconds_of(folder, "--update-baseline"), seconds_of(folder))
            print(f"| {count:,} | {times[0]:.1f} | {times[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
