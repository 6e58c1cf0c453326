"""Answers the library's requests until it hangs up. It measures and decides nothing."""

from __future__ import annotations

import dataclasses
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch

from .._errors import Error
from .._progress import progress
from ._case import Case, input_names
from ._channel import Channel, Hangup
from ._edits import Edits
from ._loading import Loader
from ._mistake import Candidate, Mistake, Scope
from ._parts import is_attention
from ._runner import Runner
from .candidates import BUILT_IN


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _key(mistake: Mistake) -> str:
    return f"{mistake.id}: {mistake.words}"


class _Server(ExitStack):
    def __init__(self, channel: Channel, load: Loader, candidates: Sequence[Candidate]) -> None:
        super().__init__()
        self._channel, self._load = channel, load
        self._candidates = [*candidates, *BUILT_IN]
        self._model: Any = None
        self._runner: Runner
        self._listed: tuple[list[int], dict[str, Mistake]] = ([], {})
        self._failures: set[str] = set()
        self._progress: Any = None

    def serve(self) -> None:
        answers = {"case": self._open, "input": self._take, "list": self._list, "run": self._run}
        while True:
            request = self._channel.receive()
            try:
                reply = answers[request["do"]](request)
            except Exception as error:  # The library says what that means for the verdict.
                self._channel.send("failed", message=_explain(error))
            else:
                self._channel.send("done", **reply)

    def _open(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._model is None:
            self._model = self._load(request["attention"])
            edits = self.enter_context(Edits())
            for module in self._model.modules():
                edits.set(module, "training", False)
        fields = ("steps", "logit_rows", "padding", "prefill")
        steps, logit_rows, padding, prefill = (request[name] for name in fields)
        case = Case(steps, logit_rows, padding, prefill, request.get("activation_type"))
        self._runner, self._listed = Runner(self._model, case, self._channel), ([], {})
        return {"inputs": input_names(self._model)}

    def _take(self, request: dict[str, Any]) -> dict[str, Any]:
        tensor = self._channel.receive_tensor(request["shape"], getattr(torch, request["dtype"]))
        self._runner.case.sides[request["side"]][request["name"]] = tensor
        return {}

    def _scope(self, indices: list[int]) -> Scope:
        case, steps = self._runner.case, [self._runner.steps[index] for index in indices]
        running = {module for step in steps for module in step.running}
        return Scope(
            self._model,
            {path: module for path, module in self._model.named_modules() if module in running},
            frozenset(module for step in steps for module in step.entered),
            case.inputs(self._model, "port", torch.float32),
            case.padding,
            case.prefill,
            case.port_has_pixels,
            "position_ids" in case.sides["port"],
        )

    def _mistakes(self, indices: list[int]) -> dict[str, Mistake]:
        if self._listed[0] != indices:
            scope = self._scope(indices)
            found: dict[str, Mistake] = {}
            for candidate in self._candidates:
                try:
                    found |= {_key(mistake): mistake for mistake in candidate(scope)}
                except Exception as error:
                    name = getattr(candidate, "__name__", "a candidate")
                    self._failures.add(f"{name}: {_explain(error)}")
            self._listed = (indices, found)
        return self._listed[1]

    def _list(self, request: dict[str, Any]) -> dict[str, Any]:
        running = self._runner.steps[request["step"]].running
        mistakes = [
            vars(mistake)
            | {"key": key, "apply": None, "fit": mistake.fit and dataclasses.asdict(mistake.fit)}
            for key, mistake in self._mistakes([request["step"]]).items()
        ]
        layers = sum(map(is_attention, running))
        return {"mistakes": mistakes, "layers": layers, "failures": sorted(self._failures)}

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        changes = [
            partial(_apply, mistake, asked["value"])
            for asked in request["mistakes"]
            if (mistake := self._mistakes(asked["steps"]).get(asked["key"]))
        ]
        self._runner.run(request, changes)
        if request["until"] >= 0:
            self._count_trial(request["remaining"])
        return {}

    def _count_trial(self, remaining: int) -> None:
        if self._progress is None:
            self._progress = self.enter_context(progress("replay", "trials"))
        self._progress.total = self._progress.n + 1 + remaining
        self._progress.update()


def _apply(mistake: Mistake, value: float, edits: Edits) -> None:
    mistake.apply(edits, value)


def serve(connection: socket.socket, load: Loader, candidates: Sequence[Candidate] = ()) -> None:
    """Runs the model for the lc_diagnose() that has the other end of `connection`."""
    with suppress(Hangup), _Server(Channel(connection), load, candidates) as server:
        server.serve()
