"""Measures how fast `logitcheck diagnose` pairs activations, and prints a Markdown table."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from timing import BUILD, describe_machine, is_quick_run, markdown_table, median_seconds

SHAPE = (32, 256)
Tensors = dict[str, np.ndarray]


def run_layers(count: int, fault_at: int | None) -> Tensors:
    """Branches and the stream that they add up to, all of one shape, so each is a candidate."""
    random, wrong = np.random.default_rng(0), np.random.default_rng(1)
    stream = random.standard_normal(SHAPE, np.float32)
    tensors: Tensors = {}
    for layer in range(count // 2):
        branch = random.standard_normal(SHAPE, np.float32)
        if fault_at is not None and layer >= fault_at:
            branch = wrong.standard_normal(SHAPE, np.float32)
        stream = stream + branch
        tensors |= {f"layers.{layer}.mlp": branch, f"layers.{layer}": stream}
    return tensors


def without_names(tensors: Tensors) -> Tensors:
    numbers = np.random.default_rng(2).permutation(len(tensors))
    return {f"t{number}": values for number, values in zip(numbers, tensors.values(), strict=True)}


def diagnose(golden: Path, port: Path, stage: str | None) -> None:
    command = [str(BUILD / "logitcheck"), "diagnose", str(golden), str(port), "--json", "-"]
    found = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["stage"]
    if found != stage:
        raise SystemExit(f"{port.stem}: the stage is {found}, not {stage}")


def main() -> None:
    count = 40 if is_quick_run(__doc__) else 2000
    healthy = run_layers(count, None)
    ports = {
        "the golden's names": (healthy, None),
        "shuffled names": (without_names(healthy), None),
        "shuffled names, all wrong from layer 5": (
            without_names(run_layers(count, 5)),
            "layers.5.mlp",
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        golden = Path(folder, "golden.safetensors")
        save_file(healthy, golden, {"order": ",".join(healthy)})
        calls = {}
        for name, (tensors, stage) in ports.items():
            port = Path(folder, f"{name}.safetensors")
            save_file(tensors, port)
            calls[name] = partial(diagnose, golden, port, stage)
        seconds = median_seconds(calls, 5)
    print(f"{count} activations of {list(SHAPE)} on {describe_machine()}\n")
    rows = [[name, f"{value:.2f}"] for name, value in seconds.items()]
    print(markdown_table(["The port has", "`diagnose`, s"], rows))


if __name__ == "__main__":
    main()
