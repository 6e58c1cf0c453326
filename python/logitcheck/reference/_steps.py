"""The modules that the port dumped, and what a pass over the model shows of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .._torch_modules import first_tensor, output_head
from ._edits import Edits
from ._outputs import with_first_tensor
from ._parts import is_layer, part_of, tower_of

LOGITS, HIDDEN_STATES = "logits", "hidden_states"


@dataclass
class Step:
    index: int
    name: str
    module: nn.Module | None  # None for the logits, the head's input and an unknown name
    is_in_layer: bool
    # All below is from the survey.
    order: int = -1
    shape: torch.Size = field(default_factory=torch.Size)
    form: Any = None  # its output, without the values
    feeds: Step | None = None  # the next layer, if this one's output goes straight into it
    running: dict[nn.Module, None] = field(default_factory=dict)  # since the step before, in order
    entered: set[nn.Module] = field(default_factory=set)

    def describe(self) -> dict[str, str]:
        part = (
            part_of(self.name, self.module) if self.module is not None and self.is_in_layer else ""
        )
        return {"tower": tower_of(self.name), "part": part}

    def holds(self, other: Step) -> bool:
        return other.name.startswith(f"{self.name}.")


def find_steps(model: nn.Module, names: Sequence[str]) -> list[Step]:
    modules = {path: module for path, module in model.named_modules() if path}
    # A head's output is the logits, which have a step of their own.
    modules = {path: m for path, m in modules.items() if m is not output_head(model)}
    layers = tuple(f"{path}." for path, module in modules.items() if is_layer(module))
    return [
        Step(index, name, modules.get(name), f"{name}.".startswith(layers))
        for index, name in enumerate(names)
    ]


def _margins_of(output: Any) -> list[float]:
    """A router gives its scores, the chosen experts' weights and their numbers."""
    if not isinstance(output, tuple) or len(output) != 3 or output[2].dtype != torch.int64:
        return []
    scores, chosen = output[0].float(), output[2]
    if scores.ndim != 2 or scores.shape[1] <= chosen.shape[1]:
        return []
    scores = scores.log() if scores.min() >= 0 else scores
    gaps = scores.gather(1, chosen).amin(1) - scores.scatter(1, chosen, -torch.inf).amax(1)
    return list((gaps / scores.square().mean(1).sqrt()).nan_to_num(0, 0, 0).tolist())


class Survey:
    """Watches one pass, to learn which modules lie between the steps and how to leave steps out."""

    def __init__(self, model: nn.Module, hooked: Collection[Step], edits: Edits) -> None:
        self._hooked = {step.module: step for step in hooked if step.module is not None}
        self._open: list[nn.Module] = []
        self._calls: list[tuple[nn.Module, ...]] = []  # each call, after those that enclose it
        self._taken, self._count = 0, 0  # the calls that earlier steps have, and those steps
        self._enclosing: list[nn.Module] = []  # at the last step
        self._margins: list[list[float]] = []
        self._last: tuple[Step, Tensor] | None = None
        for module in model.modules():
            edits.around(module, partial(self._watch, module))

    def _watch(self, module: nn.Module, forward: Callable[..., Any], *args: Any, **kw: Any) -> Any:
        if self._last and args and args[0] is self._last[1]:
            before = self._last[0]
            if type(before.module) is type(module):
                before.feeds = self._hooked.get(module)
        self._open.append(module)
        self._calls.append(tuple(self._open))
        try:
            output = forward(*args, **kw)
        finally:
            self._open.pop()
        if type(module).__name__.endswith("Router"):
            self._margins.append(_margins_of(output))
        return output

    def take_margins(self, rows: int) -> list[float] | None:
        """Of the router since the step before, if there was just one."""
        found, self._margins = self._margins, []
        return found[0] if len(found) == 1 and len(found[0]) == rows else None

    def note(self, step: Step, output: Any) -> None:
        """Call it when the step has ended, with what the model is to go on with."""
        tensor = first_tensor(output)
        assert tensor is not None
        step.order, step.shape, step.feeds = self._count, tensor.shape, None
        step.form = with_first_tensor(output, torch.empty(0), keeps_others=False)
        step.entered = {call[-1] for call in self._calls[self._taken :]}
        # Parts that ran before an inner step count too, unless they lie within one.
        inner = [
            call[-1]
            for call in self._calls
            if step.module in call
            and self._hooked.keys().isdisjoint(call[call.index(step.module) + 1 :])
        ]
        own = [call[-1] for call in self._calls[self._taken :]]
        step.running = dict.fromkeys([*self._enclosing, *inner, *own])
        self._taken, self._count = len(self._calls), self._count + 1
        self._enclosing, self._last = list(self._open), (step, tensor)
