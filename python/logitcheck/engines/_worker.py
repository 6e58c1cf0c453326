"""The engine's process: it reads goldens, and saves what the engine makes of their prompts."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import signal
import socket
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._capture import copy_to_host
from .._dump import Dump, load_cases, save_cases
from .._errors import Error
from .._locations import split_paths
from .._trees import Flat, flatten, metadata_of
from ._engine import Engine, Prompt, Settings, Unsupported
from ._pixels import in_reference_form
from ._session import PRECISIONS, Facts, check_choice
from ._table import find_engine

_NOT_INPUTS = ("tokens", "logits", "hidden_states")


def _end_with_parent() -> None:
    """Its end of stdin closes however it dies."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _pictures_of(golden: Dump, given: list[str]) -> list[str]:
    """Takes them off the front of `given`, if that has any."""
    digests = [text for text in golden.metadata.get("image_sha256", "").split(",") if text]
    named = split_paths(golden.metadata.get("image_path", ""))
    paths = [given.pop(0) for _ in digests if given] or list(named)
    if len(paths) != len(digests):
        raise Error(f"a prompt has {len(digests)} pictures, but {len(paths)} were given")
    for path, digest in zip(paths, digests, strict=True):
        if not os.path.isfile(path):
            raise Error(f"{path}: no such file; --image says where the golden's pictures are")
        if hashlib.sha256(Path(path).read_bytes()).hexdigest() != digest:
            raise Error(f"{path} is not the picture that the golden was made from")
    return paths


def _prompt_of(golden: Dump, images: list[str], engine: Engine) -> Prompt:
    if "tokens" not in golden or golden["tokens"].squeeze().ndim > 1:
        raise Error("each case of the golden needs the tokens of one prompt")
    if "pixel_values_videos" in golden:
        raise Unsupported("videos are not recorded")
    has_pixels = "pixel_values" in golden
    if has_pixels and not engine.takes_images:
        raise Unsupported("it takes no pictures")
    pictures = _pictures_of(golden, images) if has_pixels and engine.preprocesses else []
    if has_pixels and engine.preprocesses and not pictures:
        raise Unsupported("it needs picture files, and the golden was made from pixels")
    tokens = golden["tokens"].astype(np.int64).ravel()
    prefill = int(golden.metadata.get("prefill_rows", len(tokens)))
    left_out = {*_NOT_INPUTS, *golden.metadata.get("order", "").split(",")}
    if engine.preprocesses:  # It could not then be told from one that does.
        left_out.add("pixel_values")
    inputs = {name: array for name, array in golden.items() if name not in left_out}
    prefill = prefill if engine.decodes else len(tokens)
    vocabulary = {"vocab_size": str(golden["logits"].shape[-1])} if "logits" in golden else {}
    return Prompt(tokens, prefill, pictures, inputs, golden.metadata | vocabulary)


def _completed(dump: Any, golden: Dump, prompt: Prompt, engine: Engine) -> Flat:
    """A copy, since the engine may use its arrays again."""
    given = dict(dump) if isinstance(dump, Mapping) else {"logits": dump}
    if (pixels := given.pop("pixel_values", None)) is not None and prompt.images:
        given |= in_reference_form(pixels, golden["pixel_values"], prompt.processor_settings)
    arrays, metadata = flatten(given, metadata_of(dump))
    if not {"logits", "top_logprobs"} & arrays.keys():
        raise Error(f"{engine.name} returned no logits")
    arrays = {name: copy_to_host(name, array) for name, array in arrays.items()}
    arrays.setdefault("tokens", prompt.tokens)
    if decoded := len(prompt.tokens) - prompt.prefill:
        metadata.setdefault("prefill_rows", str(arrays["tokens"].shape[-1] - decoded))
    facts = {"engine": engine.name, "engine_version": engine.version, "precision": engine.precision}
    check_choice("precision", metadata.get("precision"), PRECISIONS)
    return Flat(arrays, facts | metadata)


def _record(engine: Engine, request: dict[str, Any], stay_alive: Callable[[], None]) -> None:
    goldens = load_cases(request["golden"])
    prompts = [_prompt_of(golden, request["images"], engine) for golden in goldens]
    dumps: Any = map(engine.run, prompts)
    if request["batch"]:
        if any("pixel_values" in x for x in goldens) or any(
            len(x.tokens) > x.prefill for x in prompts
        ):
            raise Unsupported("a batch is of text prompts without decoded tokens")
        dumps = engine.run_batch(prompts)
        dumps = [dumps] if isinstance(dumps, Mapping) else dumps
    cases = []
    for dump, golden, prompt in zip(dumps, goldens, prompts, strict=False):
        cases.append(_completed(dump, golden, prompt, engine))
        stay_alive()
    if not cases:
        raise Error(f"{engine.name} returned nothing for the batch")
    save_cases(request["output"], cases)


def _open(spec: str, goldens: Sequence[str] = (), **settings: Any) -> Engine:
    kind, argument = find_engine(spec)
    for cases in map(load_cases, goldens):
        settings["longest"] = max(case["tokens"].size if "tokens" in case else 0 for case in cases)
        settings["model"] = settings["model"] or cases[0].metadata.get("model", "")
    return kind(Settings(argument, **settings))


def serve(descriptor: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    connection, engine = socket.socket(fileno=descriptor), None
    connection.set_inheritable(False)
    for line in connection.makefile("rb"):
        request = json.loads(line)
        try:
            if engine is None:
                engine = _open(**request)
                reply = {x.name: getattr(engine, x.name) for x in dataclasses.fields(Facts)}
            else:
                _record(engine, request, lambda: connection.sendall(b"\n"))
                reply = {"unsupported": None}
        except Unsupported as lack:
            reply = {
                "unsupported" if engine else "error": str(lack) or "it gave no reason",
                "has_log": False,
            }
        except Error as error:
            reply = {"error": error.args[0], "has_log": False}
        except Exception as error:
            traceback.print_exc()
            reply = {
                "error": f"the engine failed: {type(error).__name__}: {error}",
                "has_log": True,
            }
        connection.sendall(f"{json.dumps(reply)}\n".encode())
