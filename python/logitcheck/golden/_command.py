"""The command's course, its report and its exit code."""

from __future__ import annotations

import json
import os
import shutil
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import remote
from .._errors import Error
from .._text import valid, visible
from . import _output
from ._options import Options, lists_ids, parse

if TYPE_CHECKING:
    from ._spool import Spool

_NEEDED = ("torch", "transformers", "PIL")
_LISTED_CASES = 10


def _fetch_inputs(options: Options) -> dict[str, str]:
    """Map locations to local paths. Hub ids are left to transformers, which reads less."""
    local = {}
    files = [path for prompt in options.prompts for path in prompt.image_paths + prompt.video_paths]
    files += filter(None, [options.pixels, options.prompts_file, *options.weights])
    if options.tokens and not lists_ids(options.tokens):
        files.append(options.tokens)
    for path in files:
        local[path] = remote.fetch(path)
        if not os.path.exists(local[path]):
            raise Error(f"{path}: no such file")
    for model in filter(None, (options.model_id, options.hf_model_path)):
        if "://" in model:
            local[model] = remote.fetch(model)
        elif os.path.isdir(model):
            local[model] = model
        elif model.startswith(("/", ".")) or model.count("/") > 1:
            raise Error(f"{model}: no such folder")
    if options.weights and (model := options.hf_model_path or options.model_id) not in local:
        revision = f"@{options.revision}" if options.revision else ""
        local[model] = remote.fetch_model(f"hf://{model}{revision}", weights=True)
    return local


def _check_outputs(options: Options, local: dict[str, str]) -> None:
    inputs = list(local.values())
    for folder in filter(os.path.isdir, local.values()):
        for pattern in ("model*", "pytorch_model*", "*config.json", "tokenizer*"):
            inputs += map(str, Path(folder).glob(pattern))
    outputs = [
        path
        for path in (options.output_path, options.noise_floor, options.json)
        if path and path != "-"
    ]
    for path in outputs:
        _output.check_destination(path, inputs)
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise Error("two outputs name the same file")


def _save(options: Options, cases: Spool) -> list[str]:
    """Return every place that the golden went to."""
    places = [options.output_path]
    with remote.writable(options.output_path) as path:
        _output.write(path, options.output_format, cases)
        if options.gcs_bucket:
            bucket = options.gcs_bucket.removeprefix("gs://").rstrip("/")
            key = (part.split("://")[-1].strip("/") for part in (options.model_id, places[0]))
            places.append(f"gs://{bucket}/golden-logits/{'/'.join(key)}")
            with remote.writable(places[-1]) as copy:
                shutil.copyfile(path, copy)
    return places


def _report(cases: Spool, places: list[str]) -> dict[str, Any]:
    summaries = []
    for tensors, metadata in cases.entries:
        stored, width = ("logits", "vocab") if "logits" in tensors else ("hidden_states", "width")
        rows, columns = tensors[stored].shape
        summaries.append({"rows": rows, width: columns, "stored": stored, "metadata": metadata})
    return {"schema": 1, "passed": True, "outputs": [*map(valid, places)], "cases": summaries}


def _print_report(report: dict[str, Any]) -> None:
    for index, case in enumerate(report["cases"][:_LISTED_CASES]):
        prompt, dtype = case["metadata"]["prompt"], case["metadata"]["dtype"]
        shown = json.dumps(prompt if len(prompt) <= 40 else f"{prompt[:37]}...")
        size = f"{case['rows']} x {case.get('vocab') or case['width']}"
        print(f"case {index}: {size} {case['stored']} in {dtype} for {shown}")
    if (unlisted := len(report["cases"]) - _LISTED_CASES) > 0:
        print(f"and {unlisted} more cases")
    for place in report["outputs"]:
        print(f"wrote {visible(place)}")


def _floor_options(options: Options, path: str) -> Options:
    return replace(
        options,
        dtype=options.noise_floor_dtype,
        activation_type=options.floor_activation_type,
        cache_type=options.floor_cache_type,
        output_path=path,
        output_format="safetensors",
        gcs_bucket=None,
    )


def _generate_and_save(options: Options, local: dict[str, str]) -> dict[str, Any]:
    from .._port_weights import warn_of_faults
    from ._generate import generate

    if options.weights:
        original = local[options.hf_model_path or options.model_id]
        warn_of_faults(original, [local[path] for path in options.weights])
    floors = [_floor_options(options, options.noise_floor)] if options.noise_floor else []
    with ExitStack() as stack:
        runs: list[tuple[Options, Spool]] = []
        followed: list[Any] = []
        for each in (options, *floors):
            spool = stack.enter_context(_output.spool_for(each.output_path))
            for case in generate(each, local, followed):
                spool.add(case)
            followed = [spool.read(entry.arrays["tokens"]) for entry in spool.entries]
            runs.append((each, spool))
        # Only now, so that a failed second run leaves no new golden beside an old floor.
        return _report(runs[0][1], [place for run in runs for place in _save(*run)])


def _run(options: Options) -> None:
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        raise Error(f"{missing[0]} is not installed: pip install 'logitcheck[golden]'")
    local = _fetch_inputs(options)
    _check_outputs(options, local)
    # Libraries and remote code print as they please; stdout is for the report.
    with redirect_stdout(sys.stderr):
        from transformers.utils import logging

        if not sys.stderr.isatty():
            logging.disable_progress_bar()
        report = _generate_and_save(options, local)
    if options.json == "-":
        print(json.dumps(report))
        return
    if options.json:
        with remote.writable(options.json) as path, _output.replacing(path) as file:
            file.write(f"{json.dumps(report)}\n".encode())
    _print_report(report)


def _one_line(error: Exception) -> str:
    message = " ".join(str(error).split())
    if "trust_remote_code" in message:
        return "this model brings its own code; pass --trust-remote-code to run it"
    if isinstance(error, ImportError):
        return f"{message} (pip install 'logitcheck[golden]')"
    return message if isinstance(error, (Error, OSError)) else f"{type(error).__name__}: {message}"


def main(argv: list[str]) -> int:
    """Run `logitcheck golden` with the arguments after that word. Return the exit code."""
    try:
        _run(parse(argv))
    except SystemExit as stop:  # --help
        return 2 if stop.code else 0
    except Exception as error:  # A model can raise anything, and exit 1 would blame a port.
        print(f"logitcheck golden: {visible(_one_line(error))}", file=sys.stderr)
        return 2
    return 0
