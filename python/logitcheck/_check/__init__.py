"""`logitcheck check`: this runs an engine and the reference, and the library judges their dumps."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import _native, remote
from .._errors import Error
from .._locations import Location, as_paths
from ..engines._session import Session, own_weights
from ._judge import EngineCheck, Judge

__all__ = ["EngineCheck", "check"]

# This holds with --weights too, since nothing proves that the engine has loaded those files.
_UNSEEN_WEIGHTS = "the weights inside it that no probe reaches, such as most tokens' embeddings"


def _local(location: str) -> str:
    if not os.path.exists(path := remote.fetch(location)):
        raise Error(f"{location}: no such file")
    return path


@contextmanager
def _as_our_errors(model: Location) -> Iterator[None]:
    """A model can raise anything."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as cause:
        said = " ".join(str(cause).split())
        if "trust_remote_code" in said:
            raise Error(f"{model} brings its own code; --trust-remote-code runs it") from cause
        raise Error(f"the reference {model} failed: {type(cause).__name__}: {said}") from cause


def check(
    model: Location,
    engine: str,
    *,
    images: Sequence[Location] = (),
    text_only: bool = False,
    probes: Sequence[str] | str = (),
    weights: Sequence[Location] | Location = (),
    max_quantisation_kl: float | None = None,
    accept_lower_bound: bool = False,
    replay_budget: float = 300,
    keep: Location | None = None,
    cache: bool = True,
    device: str = "cpu",
    strict: bool = False,
    engine_python: Location | None = None,
    **settings: Any,
) -> EngineCheck:
    """Runs `engine`, a SPEC, and the reference `model` on prompts that expose faults.

    The other keywords are `precision`, `llama_cpp`, `timeout`, `threads` and `trust_remote_code`.
    """
    if text_only and images:
        raise Error("pictures were given for a check of text only")
    checkpoints = own_weights(engine) or [*map(_local, as_paths(weights))]
    loads_by_itself = engine.partition(":")[0] in ("llama.cpp", "transformers", "vllm")
    if loads_by_itself and weights:
        raise Error("it is known which weights this engine loads; give no others")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise Error(f"the device must be cpu or cuda[:N], not {device!r}")
    pictures = [*map(_local, as_paths(images))]
    folder = remote.fetch_model(os.fspath(model), weights=True)
    if not os.path.isfile(os.path.join(folder, "config.json")):
        raise Error(f"{model} is neither a hub id nor a folder with a config.json")
    options = _native.EngineCheckOptions(
        model=_native.encode(model),
        max_quantisation_kl=_native.given("max_quantisation_kl", max_quantisation_kl),
        accept_lower_bound=accept_lower_bound,
    )
    judge = Judge(options, settings.get("threads", 0), replay_budget)
    with ExitStack() as stack:
        # Not in /tmp, which may be memory: a large model's dumps take gigabytes.
        scratch = tempfile.TemporaryDirectory(prefix="check-", dir=remote.cache_folder())
        work = stack.enter_context(scratch)
        if keep:
            os.makedirs(keep, exist_ok=True)
        session = stack.enter_context(Session(engine, engine_python, work))
        differing = [path for path in checkpoints if judge.add_weights(folder, path)]
        try:
            from ._course import Course
            from ._reference import Reference
        except ImportError as cause:
            raise Error(f"{cause}; check needs: pip install 'logitcheck[check]'") from cause
        stack.enter_context(_as_our_errors(model))
        reference = Reference(folder, device, None if cache else work, settings)
        course = Course(judge, reference, work, differing, os.fspath(keep) if keep else None)
        if not loads_by_itself:
            judge.remark(_native.UNTESTED, _UNSEEN_WEIGHTS)
        course.plan(pictures, text_only, as_paths(probes))
        course.record(session, model=folder, **settings)
        session.close()  # Its memory is the reference's from here on.
        course.judge()
    return EngineCheck(judge.handle, strict)
