"""Recording what an engine makes of a golden's prompts."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from typing import Any

from . import remote
from ._errors import Error
from ._locations import Location
from .engines._session import Session


def record(
    golden: Location,
    engine: str,
    output: Location,
    *,
    model: Location | None = None,
    images: Sequence[Location] = (),
    batch: bool = False,
    engine_python: Location | None = None,
    **settings: Any,
) -> dict[str, str]:
    """`logitcheck record`. Returns the engine's name, version and precision.

    The other keywords are `precision`, `llama_cpp`, `timeout`, `threads` and `trust_remote_code`.
    """
    if not os.fspath(output).lower().endswith(".safetensors"):
        raise Error(f"{output}: the dump's name must end in .safetensors")
    path = remote.fetch(os.fspath(golden))
    pictures = [remote.fetch(os.fspath(image)) for image in images]
    with (
        remote.writable(os.fspath(output)) as local,
        tempfile.TemporaryDirectory(prefix="logitcheck-") as folder,
        Session(engine, engine_python, folder) as session,
    ):
        session.open(goldens=[path], model=model and os.fspath(model), **settings)
        if lack := session.record(path, local, pictures, batch):
            raise Error(f"{session.facts.name} cannot run {golden}: {lack}")
    facts = session.facts
    return {"name": facts.name, "version": facts.version, "precision": facts.precision}
