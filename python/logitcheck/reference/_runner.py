"""Runs the model with the port's tensors in place of its own, as far as the library asks."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._rounding import rounding
from .._torch_modules import first_tensor, output_head
from ._case import Case
from ._channel import Channel
from ._edits import Edits
from ._outputs import with_first_tensor
from ._parts import vision_tower
from ._precision import ComputingIn
from ._steps import HIDDEN_STATES, LOGITS, Step, Survey, find_steps

# How much of the model before a step is left out: nothing; the other steps, whose outputs are the
# port's; or even those outputs, where they only reach a layer that is left out too.
_RUN_ALL, _SKIP_STEPS, _SKIP_VALUES = range(3)
_KEPT_TENSORS = 8


class _Reached(BaseException):
    """Ends a run at the step that was asked for."""


@dataclass(frozen=True)
class _Given:
    """The rows that a dump holds of one step."""

    rows: Tensor
    values: Tensor

    def put_into(self, own: Tensor) -> Tensor:
        if len(self.rows) == own.numel() // own.shape[-1]:
            return self.values.to(own.device, own.dtype, copy=True).view(own.shape)
        merged = own.reshape(-1, own.shape[-1]).clone()
        merged[self.rows.to(own.device)] = self.values.to(own.device, own.dtype)
        return merged.view(own.shape)


class Runner:
    """Serves one case."""

    def __init__(self, model: Any, case: Case, channel: Channel) -> None:
        self.model, self.case, self._channel = model, case, channel
        self.steps = find_steps(model, case.steps)
        self._tower = vision_tower(model)
        self._tower_modules = set(self._tower.modules()) if self._tower else set()
        self._tower_outputs: dict[torch.dtype, tuple[list[Tensor], Any]] = {}
        self._fetched: dict[int, _Given | None] = {}
        self._is_float32 = {weight.dtype for weight in model.parameters()} == {torch.float32}
        # These describe the run in progress.
        self._survey: Survey | None = None
        self._until: Step | None = None
        self._dtype = torch.float32

    def run(self, request: dict[str, Any], changes: Sequence[Callable[[Edits], None]]) -> None:
        hooked = [self.steps[index] for index in request["steps"]]
        self._until = self.steps[request["until"]] if request["until"] >= 0 else None
        self._dtype = getattr(torch, request["dtype"])
        is_plain = self._dtype == torch.float32 and self._is_float32
        inputs = self.case.inputs(self.model, request["side"], self._dtype)
        with Edits() as edits, torch.no_grad(), suppress(_Reached):
            if self._dtype != torch.float32:
                edits.enter_context(rounding(self.model, self.case.activation_type, None))
            for change in changes:
                change(edits)
            if self._tower_modules.isdisjoint([*edits.touched, *(s.module for s in hooked)]):
                self._keep_tower(edits, is_survey=request["is_survey"])
            self._survey = Survey(self.model, hooked, edits) if request["is_survey"] else None
            self._hook(edits, hooked, _RUN_ALL if edits.sees_padding else request["skip"])
            with nullcontext() if is_plain else ComputingIn(self._dtype):
                logits = self.model(**inputs, use_cache=False).logits
            if logits.shape[1] != len(self.case.logit_rows):
                logits = logits[:, self.case.logit_rows]
            for step in hooked:
                if step.name == LOGITS:
                    self._visit(step, logits)

    def _keep_tower(self, edits: Edits, *, is_survey: bool) -> None:
        """The vision tower is most of a pass, and most runs give it the same pixels."""

        def run(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            given = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
            known, output = self._tower_outputs.get(self._dtype, ([], None))
            if output is not None and all(map(torch.equal, known, given)) and not is_survey:
                return copy.deepcopy(output)
            fresh = forward(*args, **kwargs)
            if output is None or is_survey:
                self._tower_outputs[self._dtype] = (given, copy.deepcopy(fresh))
            return fresh

        if self._tower:
            edits.around(self._tower, run)

    def _hook(self, edits: Edits, hooked: Sequence[Step], skip: int) -> None:
        until = self._until
        earlier = {
            step.index
            for step in hooked
            if until and skip != _RUN_ALL and step.order < until.order and not step.holds(until)
        }
        for step in hooked:
            if step.module is not None and step.index in earlier:
                is_unused = skip == _SKIP_VALUES and step.feeds and step.feeds.index in earlier
                edits.around(step.module, partial(self._skip, step, bool(is_unused)))
            elif step.module is not None:
                edits.around(step.module, partial(self._run_and_visit, step))
        if head := output_head(self.model):
            edits.argument(head, 0, partial(self._enter_head, hooked))

    def _enter_head(self, hooked: Sequence[Step], hidden: Tensor) -> Tensor:
        for step in hooked:
            hidden = self._visit(step, hidden) if step.name == HIDDEN_STATES else hidden
        return hidden[:, self.case.logit_rows]

    def _run_and_visit(self, step: Step, forward: Callable[..., Any], *a: Any, **k: Any) -> Any:
        return self._visit(step, forward(*a, **k))

    def _visit(self, step: Step, output: Any) -> Any:
        own = first_tensor(output)
        if own is None or not own.is_floating_point() or not own.numel():
            return output
        if self._until in (None, step):
            shape = [own.numel() // own.shape[-1], own.shape[-1]]
            facts = step.describe() | {
                "margins": self._survey and self._survey.take_margins(shape[0])
            }
            self._channel.send("output", own, step=step.index, shape=shape, **facts)
            given = self._receive()
        else:
            given = self._fetch(step)
        if step is self._until:
            raise _Reached
        output = with_first_tensor(output, given.put_into(own)) if given else output
        if self._survey:
            self._survey.note(step, output)
        return output

    def _skip(
        self, step: Step, is_unused: bool, forward: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        tensor = torch.empty(step.shape, dtype=self._dtype, device=self.model.device)
        if is_unused:
            return with_first_tensor(step.form, tensor)
        given = self._fetch(step)
        rows = step.shape.numel() // step.shape[-1]
        lacking = rows - len(given.rows) if given else rows
        # No real row sees the padding, so its values do not matter.
        if not given or lacking not in (0, self.case.padding):
            return self._visit(step, forward(*args, **kwargs))
        return with_first_tensor(step.form, given.put_into(tensor.zero_() if lacking else tensor))

    def _fetch(self, step: Step) -> _Given | None:
        """Keeps the last few, since a search asks for the same ones in every trial."""
        if step.index in self._fetched:
            given = self._fetched.pop(step.index)
        else:
            self._channel.send("fetch", step=step.index)
            given = self._receive()
        self._fetched[step.index] = given
        if len(self._fetched) > _KEPT_TENSORS:
            del self._fetched[next(iter(self._fetched))]
        return given

    def _receive(self) -> _Given | None:
        reply = self._channel.receive()
        if reply["do"] == "keep":
            return None
        rows = self._channel.receive_tensor(reply["shape"][:1], torch.int64)
        return _Given(rows, self._channel.receive_tensor(reply["shape"]))
