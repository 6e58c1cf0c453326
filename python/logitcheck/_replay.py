"""Joins the library to the model that it replays. PyTorch is imported only when one starts."""

from __future__ import annotations

import socket
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

from ._errors import Error
from ._locations import split_paths


def _reference() -> ModuleType:
    try:
        from . import reference
    except ImportError as cause:
        raise Error(f"{cause}; a replay needs: pip install 'logitcheck[replay]'") from cause
    return reference


def serve_during(
    call: Callable[[int], None],
    model: Any,
    candidates: Sequence[Any],
    device: str,
    trust_remote_code: bool,
    weights: Sequence[str] = (),
) -> None:
    """`call` gets the library's socket. The model stays in this thread, so Ctrl-C reaches it."""

    def call_and_hang_up() -> None:
        with theirs:
            call(theirs.fileno())

    reference = _reference()
    load = reference.loader(model, device, trust_remote_code, weights)
    ours, theirs = socket.socketpair()
    with ThreadPoolExecutor(1) as pool, ours:
        outcome = pool.submit(call_and_hang_up)
        reference.serve(ours, load, candidates)
    outcome.result()


def serve_command(words: Sequence[str]) -> None:
    """For cli/replay.c, which gives these words."""
    descriptor, model, device, threads, trust, weights, *files = words
    with socket.socket(fileno=int(descriptor)) as connection, redirect_stdout(sys.stderr):
        # Dumps that cannot be read are reported without the wait for PyTorch.
        if not connection.recv(1, socket.MSG_PEEK):
            return
        reference = _reference()
        if int(threads):
            sys.modules["torch"].set_num_threads(int(threads))
        candidates = [each for file in files for each in reference.read_candidates(file)]
        load = reference.loader(model, device, bool(int(trust)), split_paths(weights))
        reference.serve(connection, load, candidates)
