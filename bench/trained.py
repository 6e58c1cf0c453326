"""Holds every backend to the accuracy contract on a trained vision-language model's logits.

SmolVLM-256M-Instruct describes a photo in float32, and again in bfloat16. Each row's KL between the
two runs is checked against a long-double reference. The first run downloads 0.5 GB and takes
minutes; the dumps are then kept in bench/trained-data/.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from ctypes import byref, c_int
from importlib.util import find_spec
from pathlib import Path

import logits
import ml_dtypes
import native
import numpy as np
from logits import Doubles, Pair
from numpy.typing import NDArray
from safetensors import safe_open
from timing import BUILD, markdown_table, note

import logitcheck
from logitcheck import _native

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
CACHE = Path(__file__).resolve().parent / "trained-data"
COMMAND, EMULATED = BUILD / "logitcheck", BUILD / "logitcheck-emulated"

# The prompt is nearly all image rows. Decoded rows add the sharp distributions of real text.
DECODE_STEPS = 48

# The contract of docs/internals/numerics.md.
RELATIVE, ABSOLUTE = 1e-4, 1e-18

Dumps = tuple[Path, Path]


def default_photo() -> Path:
    """Chelsea the cat, by Stefan van der Walt (CC0), from scikit-image's sample data."""
    package = find_spec("skimage")
    if package is None or package.origin is None:
        raise SystemExit("name a photo, or pip install -r bench/requirements.txt")
    return Path(package.origin).parent / "data" / "chelsea.png"


def dumps_of(photo: Path | None) -> Dumps:
    """Where the golden and the port are kept. Another photo gets a folder of its own."""
    folder = CACHE / hashlib.sha256(photo.read_bytes()).hexdigest()[:16] if photo else CACHE
    return folder / "golden.safetensors", folder / "port.safetensors"


def make_dumps(photo: Path, dumps: Dumps) -> None:
    """The port is `golden`'s noise floor: a bfloat16 run that is fed the float32 run's tokens."""
    golden, port = dumps
    golden.parent.mkdir(parents=True, exist_ok=True)
    words = [sys.executable, "-m", "logitcheck", "golden", "--model-id", MODEL]
    words += ["--image-paths", str(photo), "--decode-steps", str(DECODE_STEPS)]
    words += ["--output-path", str(golden), "--noise-floor", str(port)]
    if subprocess.run(words, stdout=sys.stderr).returncode != 0:
        raise SystemExit(f"{MODEL} could not be run")


def long_double_log_softmax(row: NDArray[np.generic]) -> NDArray[np.longdouble]:
    shifted = row.astype(np.float32).astype(np.longdouble)
    shifted -= shifted.max()
    result: NDArray[np.longdouble] = shifted - np.log(np.exp(shifted).sum())
    return result


def read_pair(dumps: Dumps) -> Pair:
    """Neither the reader nor the formula is logitcheck's."""
    sides = []
    for path, dtype in zip(dumps, (np.float32, ml_dtypes.bfloat16), strict=True):
        with safe_open(path, "numpy") as file:
            sides.append(file.get_tensor("logits"))
        if sides[-1].dtype != dtype:
            raise SystemExit(f"{path} holds {sides[-1].dtype} logits, not {np.dtype(dtype)}")
    golden, port = sides
    kl = np.empty(len(golden))
    for index, rows in enumerate(zip(golden, port, strict=True)):
        log_p, log_q = map(long_double_log_softmax, rows)
        kl[index] = (np.exp(log_p) * (log_p - log_q)).sum()
    return logits.repeated(Pair(golden, port.view(np.uint16), kl), len(kl))


def cached_pair() -> Pair | None:
    """The default photo's float32 and bfloat16 logits, once this program has made them."""
    dumps = dumps_of(None)
    return read_pair(dumps) if all(path.exists() for path in dumps) else None


def run_compare(program: Path, dumps: Dumps, *flags: str) -> str:
    """Either verdict will do: it is the KL that is being checked, not the model."""
    done = subprocess.run([program, "compare", *dumps, *flags], stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{program} exited with {done.returncode}")
    return done.stdout


def kl_from_files(program: Path, dumps: Dumps, device: str) -> Doubles:
    flags = ("--device", device, "--no-mask", "--json", "-")
    return np.array(json.loads(run_compare(program, dumps, *flags))["cases"][0]["kl"]["per_token"])


def cpu_runs(dumps: Dumps, pair: Pair) -> Iterator[tuple[str, Doubles]]:
    yield "CPU, the command", kl_from_files(COMMAND, dumps, "cpu")
    port = pair.port.view(ml_dtypes.bfloat16)
    yield "CPU, Python arrays", logitcheck.compare(pair.golden, port, device="cpu").kl
    for isa in native.supported_isas():
        yield f"CPU, in memory, {isa}", native.Context(isa).compare(pair)


def cuda_runs(dumps: Dumps, pair: Pair, skipped: list[str]) -> Iterator[tuple[str, Doubles]]:
    if EMULATED.exists():
        yield "CUDA emulator, the command", kl_from_files(EMULATED, dumps, "cuda")
    else:
        skipped.append(f"the emulator, as there is no {os.path.relpath(EMULATED)}")
    try:
        _native.call("lc_count_gpus", byref(c_int()))
    except logitcheck.Error as error:
        skipped.append(f"the GPU: {error}")
        return
    yield "GPU, the command", kl_from_files(COMMAND, dumps, "cuda")

    import torch

    if not torch.cuda.is_available():
        skipped.append("CUDA arrays, as this PyTorch cannot use the GPU")
        return
    golden = torch.from_numpy(pair.golden).cuda()
    port = torch.from_numpy(pair.port.view(np.int16)).view(torch.bfloat16).cuda()
    yield "GPU, PyTorch tensors", logitcheck.compare(golden, port, device="cuda").kl


def judge(name: str, kl: Doubles, exact: Doubles) -> tuple[bool, list[str]]:
    """Whether every row meets the contract, and the run's line in the table. NaN fails."""
    errors = np.abs(kl - exact)
    is_met = bool(np.all((kl >= 0) & (errors <= RELATIVE * exact + ABSOLUTE)))
    worst = np.max(errors / np.maximum(exact, ABSOLUTE))
    return is_met, [name, str(len(kl)), f"{worst:.1e}", "met" if is_met else "**missed**"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="by default scikit-image's cat")
    photo = parser.parse_args().photo
    if photo and not photo.is_file():
        parser.error(f"{photo}: no such file")
    dumps = dumps_of(photo)
    if not all(path.exists() for path in dumps):
        note(f"Running {MODEL} in float32 and in bfloat16")
        make_dumps(photo or default_photo(), dumps)
    print(run_compare(COMMAND, dumps))

    note("Working out the long-double KL")
    pair = read_pair(dumps)
    exact, skipped = pair.exact_kl, list[str]()
    note("Comparing")
    runs = [*cpu_runs(dumps, pair), *cuda_runs(dumps, pair, skipped)]
    verdicts, lines = zip(*(judge(name, kl, exact) for name, kl in runs), strict=True)

    print(f"{MODEL}, float32 against bfloat16: KL from {exact.min():.1e} to {exact.max():.1e}.\n")
    print(markdown_table(["Run", "Rows", "Worst relative error", "Contract"], lines))
    for reason in skipped:
        print(f"Not checked: {reason}")
    if not all(verdicts):
        raise SystemExit("a KL disagrees with the long-double reference")


if __name__ == "__main__":
    main()
