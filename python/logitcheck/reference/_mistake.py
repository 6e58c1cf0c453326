"""What a candidate is given, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn

from ._edits import Edits
from ._parts import tower_of

Rows = Literal["all", "from-image", "decoded"]
_IN_VISION = " in the vision tower"


def rows_of(where: str) -> Rows:
    """For a mistake whose words end in `where`."""
    return "from-image" if where.endswith(_IN_VISION) else "all"


@dataclass(frozen=True)
class Fit:
    """A value that the library is to find."""

    probes: Sequence[float]  # to start from. Only the first is tried under the noise
    right: float = 0  # the reference's own
    scale: Literal["log", "linear", "whole"] = "log"
    least_change: float = 0  # a smaller one is rounding, and no mistake
    lowest: float = 1e-30


@dataclass(frozen=True)
class Mistake:
    """One way of getting the modules of a scope wrong."""

    id: str
    words: str  # follows "with", and tells it from all others. `{}` stands for the value
    apply: Callable[[Edits, float], None]
    fit: Fit | None = None
    advice: str | None = None  # needed for an id that the library lacks
    is_small: bool = False  # it may hide under the noise, and is tried on healthy modules too
    rows: Rows = "all"  # the rows of logits that it changes
    is_unlikely: bool = False  # it is tried last


@dataclass(frozen=True)
class Scope:
    """The part of the model that lies between the port's tensors, and the case that it runs."""

    model: Any
    modules: Mapping[str, nn.Module]  # by path: all that run there, the enclosing ones too
    entered: frozenset[nn.Module]  # those of them that start there
    inputs: Mapping[str, Tensor]  # of the model, for one prompt
    padding: int  # the rows of padding before the port's prompt
    prefill: int  # the rows before the first decoded one, padding included; 0 if none is
    port_has_pixels: bool
    port_has_positions: bool

    @property
    def length(self) -> int:
        return int(self.inputs["input_ids"].shape[1])

    def find(self, is_wanted: Callable[[nn.Module], object], tower: str = "text") -> list[Any]:
        """The modules of the "text" or the "vision" tower."""
        return [m for path, m in self.modules.items() if tower_of(path) == tower and is_wanted(m)]

    def towers(self, is_wanted: Callable[[nn.Module], object]) -> Iterator[tuple[str, list[Any]]]:
        """Each tower that has such modules: what to add to a mistake's words, and the modules."""
        for tower, words in (("text", ""), ("vision", _IN_VISION)):
            if found := self.find(is_wanted, tower):
                yield words, found

    def path_of(self, module: nn.Module) -> str:
        return next(path for path, each in self.modules.items() if each is module)


Candidate = Callable[[Scope], Iterable[Mistake]]


def on_each(
    modules: Sequence[Any], change: Callable[[Edits, Any, float], None]
) -> Callable[[Edits, float], None]:
    """A mistake's `apply`, from what it does to one module."""

    def apply(edits: Edits, value: float) -> None:
        for module in modules:
            change(edits, module, value)

    return apply
