"""Measures `logitcheck compare` on the CPU beside its peers, and prints Markdown tables.

Everything that is timed is also checked against a float64 KL. A full run needs about 6 GB of
memory and 5 GB of temporary files. A trained model's logits are timed too, once
scripts/trained-check.sh has made them.
"""

import json
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import logits
import native
import numpy as np
import peers
import trained
from logits import Pair
from timing import (
    BUILD,
    ProcessRun,
    Target,
    at_least,
    at_most,
    describe_machine,
    is_quick_run,
    markdown_table,
    median_seconds,
    note,
    run_process,
    seconds_of,
    target_table,
)

# A bfloat16 port's KL is near 1e-3. Image rows and broken ports take the kernel's costlier loop.
CLOSE_NOISE, FAR_NOISE = 0.04, 0.5
FLOAT32, FAR, BFLOAT16 = "float32", "float32, KL near 0.1", "bfloat16"
TRAINED = "trained, float32 against bfloat16"

# Printing numbers is slow and parsing does not care, so the JSON line repeats a few rows.
DISTINCT_JSON_ROWS = 8


def read_name(kind: str) -> str:
    return f"Reading both arrays, {kind}"


def compare_name(kind: str, isa: str) -> str:
    return f"lc_compare, {kind}, {isa}"


def time_in_memory(pairs: dict[str, Pair], repeats: int) -> dict[str, float]:
    seconds = {}
    reader = native.Reader()
    contexts = {isa: native.Context(isa) for isa in native.supported_isas()}
    for kind, pair in pairs.items():
        # The reader needs sides of one size. The trained pair has the float32 pair's bytes.
        read = pairs[FLOAT32] if kind == TRAINED else pair
        reader.verify(read)
        reads = {str(far): partial(reader.read, read, far) for far in reader.PREFETCH_BYTES}
        compares: dict[str, Callable[[], object]] = {}
        for isa, context in contexts.items():
            logits.verify(compare_name(kind, isa), context.compare(pair), pair.exact_kl)
            compares[compare_name(kind, isa)] = partial(context.compare, pair)
        medians = median_seconds({**reads, **compares}, repeats)
        seconds[read_name(kind)] = min(medians[name] for name in reads)
        seconds.update({name: medians[name] for name in compares})
    return seconds


def with_bytes_of(other: Pair, pair: Pair) -> Pair:
    row_bytes = pair.golden[0].nbytes + pair.port[0].nbytes
    return logits.repeated(pair, round((other.golden.nbytes + other.port.nbytes) / row_bytes))


def avx2_targets(seconds: dict[str, float], kinds: Iterable[str]) -> list[Target]:
    if "AVX-512" not in native.supported_isas():
        return []
    return [
        at_most(
            f"AVX2 time over AVX-512, {kind}",
            seconds[compare_name(kind, "AVX2")] / seconds[compare_name(kind, "AVX-512")],
            1.5,
        )
        for kind in kinds
    ]


def time_peers(pair: Pair, repeats: int) -> dict[str, float]:
    peers.keep_freed_memory()
    seconds = {}
    for make_peers in (peers.torch_peers, peers.jax_peers):
        try:
            calls = make_peers(pair)
        except ModuleNotFoundError as error:
            raise SystemExit(f"{error}: pip install -r bench/requirements.txt") from error
        for name, call in calls.items():
            # Their formula cancels in float32, so they cannot be held to the contract.
            logits.verify(name, call(), pair.exact_kl, absolute=1e-4)
            seconds.update(median_seconds({name: call}, repeats))
    return seconds


def run_command(golden: Path, pair: Pair, rows: int, repeats: int) -> ProcessRun:
    """Compares a golden file with the pair's port, repeated to `rows` rows."""
    port = golden.with_name("port.safetensors")
    logits.write_safetensors(port, pair.port, rows)
    command = [str(BUILD / "logitcheck"), "compare", str(golden), str(port), "--device", "cpu"]
    # This run also brings both files into the page cache.
    report = json.loads(run_process([*command, "--json", "-"], 1).stdout)
    kl = report["cases"][0]["kl"]["per_token"]
    logits.verify(f"the command on {golden.name}", kl, np.resize(pair.exact_kl, rows))
    return run_process(command, repeats)


def time_safetensors(pair: Pair, rows: int, repeats: int) -> ProcessRun:
    with tempfile.TemporaryDirectory() as folder:
        golden = Path(folder, "golden.safetensors")
        logits.write_safetensors(golden, pair.golden, rows)
        return run_command(golden, pair, rows, repeats)


def time_jsonl(pair: Pair, repeats: int) -> tuple[ProcessRun, float, int]:
    """The whole command, the seconds Python takes only to load the golden, and the line's size."""
    rows, few = len(pair.golden), slice(DISTINCT_JSON_ROWS)
    pair = Pair(pair.golden[few], pair.port[few], pair.exact_kl[few])
    with tempfile.TemporaryDirectory() as folder:
        golden = Path(folder, "golden.jsonl")
        logits.write_jsonl(golden, pair.golden, rows)
        run = run_command(golden, pair, rows, repeats)
        line = golden.read_text()
    loaded = []
    seconds = seconds_of(lambda: loaded.append(np.asarray(json.loads(line)["logits"], np.float32)))
    if not np.array_equal(loaded[0], np.resize(pair.golden, (rows, pair.golden.shape[1]))):
        raise SystemExit("json.loads did not give back the golden logits")
    return run, seconds, len(line)


def main() -> None:
    is_quick = is_quick_run(__doc__)
    rows, vocab, repeats = (24, 32_000, 3) if is_quick else (353, 151_936, 21)
    slow_repeats = max(1, repeats // 4)

    note("Making logits and their float64 KL")
    pair = logits.random_pair(rows, vocab, CLOSE_NOISE)
    halves = logits.with_exact_kl(logits.to_bfloat16(pair.golden), logits.to_bfloat16(pair.port))
    pairs = {FLOAT32: pair, FAR: logits.random_pair(rows, vocab, FAR_NOISE), BFLOAT16: halves}
    if trained_pair := trained.cached_pair():
        pairs[TRAINED] = with_bytes_of(pair, trained_pair)
    note("Timing lc_compare and the read limit")
    seconds = time_in_memory(pairs, repeats)
    note("Timing the command")
    files = time_safetensors(pair, rows, repeats)
    large = time_safetensors(pair, 10 * rows, slow_repeats)
    jsonl, python_json, line_bytes = time_jsonl(pair, slow_repeats)
    note("Timing PyTorch and JAX")
    peer_seconds = time_peers(pair, slow_repeats)

    runs = {
        "safetensors": files,
        "safetensors, ten times the rows": large,
        f"a JSON line of {line_bytes / 1e6:,.0f} MB": jsonl,
    }
    seconds |= peer_seconds
    seconds |= {f"Whole process, {name}": run.seconds for name, run in runs.items()}
    seconds["json.loads and np.asarray on that line"] = python_json
    ours = {kind: seconds[compare_name(kind, native.supported_isas()[0])] for kind in pairs}
    peer = min(peer_seconds.values())
    targets = [
        at_most("In memory, time over reading", ours[FLOAT32] / seconds[read_name(FLOAT32)], 1.25),
        *(
            at_most(f"The same {name}", ours[kind] / seconds[read_name(kind)], 1.25)
            for kind, name in ((FAR, "at a KL near 0.1"), (TRAINED, "on a trained model's logits"))
            if kind in pairs
        ),
        *avx2_targets(seconds, pairs),
        at_most("In memory, bfloat16 time over float32", ours[BFLOAT16] / ours[FLOAT32], 1),
        at_least("In memory, speed over the fastest peer", peer / ours[FLOAT32], 10),
        at_least("Whole process, speed over that in-memory peer", peer / files.seconds, 10),
        at_least("JSONL, speed over Python", python_json / jsonl.seconds, 10),
        *(
            at_most(f"Peak memory, {name}", run.peak_bytes / 1e6, 256, " MB")
            for name, run in runs.items()
        ),
    ]

    print(f"{rows} x {vocab:,} logits; {describe_machine()}; medians.")
    timings = [[name, f"{1e3 * value:,.1f}"] for name, value in seconds.items()]
    print("\n" + markdown_table(["Measurement", "ms"], timings))
    print(target_table(targets))
    if TRAINED in pairs:
        trained_rows, trained_vocab = pairs[TRAINED].golden.shape
        print(f"Trained: {trained.MODEL}, {trained_rows:,} x {trained_vocab:,} for the same bytes.")
    else:
        print("Trained: not measured; scripts/trained-check.sh makes those logits.")
    print("GPU: not measured here; scripts/gpu-check.sh does that.")


if __name__ == "__main__":
    main()
