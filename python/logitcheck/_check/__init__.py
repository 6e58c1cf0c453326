"""`logitcheck check`: this runs an engine and the reference, and the library judges their dumps."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from .. import _native, remote
from .._errors import Error
from .._locations import Location, as_paths
from ..engines._session import Session, own_weights
from ._judge import EngineCheck, Judge

__all__ = ["EngineCheck", "check"]


def _local(location: str) -> str:
    if not os.path.exists(path := remote.fetch(location)):
        raise Error(f"{location}: no such file")
    return path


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
    if own_weights(engine) and weights:
        raise Error("this engine names its own weights; give no others")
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
        reference = Reference(folder, device, None if cache else work, settings)
        course = Course(judge, reference, work, differing, os.fspath(keep) if keep else None)
        if not checkpoints and engine.partition(":")[0] not in ("transformers", "vllm"):
            judge.remark(_native.UNTESTED, "its weights as files; --weights names them")
        course.plan(pictures, text_only, as_paths(probes))
        course.record(session, model=folder, **settings)
        session.close()  # Its memory is the reference's from here on.
        course.judge()
    return EngineCheck(judge.handle, strict)
