"""Finding where a port first goes wrong."""

import os
from collections.abc import Sequence
from ctypes import byref, c_void_p
from functools import cached_property
from typing import Any, NamedTuple

from . import _native
from ._compare import Settings
from ._errors import Error
from ._locations import Location, as_paths, local_input
from ._placement import Placement
from ._replay import serve_during
from ._results import Comparison, Result
from ._sides import Keeper, describe_set, flatten_dump


class Cause(NamedTuple):
    """A mistake that diagnose() can name."""

    id: str
    stage: str
    advice: str


def causes() -> list[Cause]:
    """Every cause that the library knows."""
    entries = (entry.contents for entry in _native.items("lc_cause_at"))
    return [Cause(e.id.decode(), e.stage.decode(), e.advice.decode()) for e in entries]


class Diagnosis(Result):
    """The outcome of diagnose()."""

    @property
    def stage(self) -> str | None:
        """The first stage that differs, or None."""
        stage: str | None = self.report["stage"]
        return stage

    @property
    def causes(self) -> list[str]:
        """Their ids, best first; `report` has the evidence."""
        return [cause["id"] for cause in self.report["causes"]]

    @cached_property
    def logits(self) -> Comparison | None:
        """The comparison of the logits, or None when there was none."""
        function = _native.library.lc_diagnosis_logits
        function.restype = c_void_p
        handle = _Part(function(self._handle), self._handle)
        return Comparison(handle) if handle else None


class _Part(c_void_p):
    """A pointer into a result, which it keeps alive."""

    def __init__(self, address: int | None, owner: c_void_p) -> None:
        super().__init__(address)
        self.owner = owner


def _try_gpu(context: _native.Handle, sides: Sequence[_native.TensorSet]) -> None:
    """Compares one element, so that a GPU that cannot serve fails now, not after several stages."""
    arrays = (array for side in sides for array in side.arrays[: side.array_count])
    for array in arrays:
        if array.memory == _native.CUDA and 0 not in array.shape[: array.rank]:
            element = _native.Array(
                name=array.name, data=array.data, dtype=_native.DTYPES["uint8"], memory=array.memory
            )
            one = byref(_native.TensorSet(arrays=(_native.Array * 1)(element), array_count=1))
            result = _native.Handle("lc_tensor_comparison_free")
            _native.call("lc_compare_tensors", context, one, one, None, byref(result))
            return


def _name_of(model: Any) -> str:
    if isinstance(model, (str, os.PathLike)):
        return str(os.fspath(model))
    return getattr(model, "name_or_path", "") or type(model).__name__


def diagnose(
    golden: Any,
    port: Any,
    *,
    image: Location | None = None,
    rules: Location | None = None,
    replay: Any = None,
    replay_budget: float = 300,
    replay_candidates: Sequence[Any] = (),
    weights: Sequence[Location] | Location = (),
    trust_remote_code: bool = False,
    tokens: Any = None,
    attention_mask: Any = None,
    dtype: Any = None,
    shape: Sequence[int] | None = None,
    device: str = "auto",
    threads: int = 0,
    **settings: Any,
) -> Diagnosis:
    """`logitcheck diagnose`. It takes the sides and the keywords of compare().

    `replay` is the reference: a hub id, a folder or a loaded model, which is left as it was.
    """
    chosen = Settings(**settings)
    paths = as_paths(weights)
    if paths and replay is None:
        raise Error("weights need replay")
    dumps = (flatten_dump(golden, True, attention_mask), flatten_dump(port, True))
    placement, result = Placement(device), _native.Handle("lc_diagnosis_free")

    def attempt() -> None:
        kept = Keeper(placement)
        options = _native.DiagnoseOptions(
            image=local_input(image),
            rules=local_input(rules),
            compare=kept.pointer_to(chosen.describe(kept, tokens, with_activations=True)),
        )
        sides = [describe_set(dump, kept) for dump in dumps]
        context = _native.context(placement.device, threads, dtype, shape)
        _try_gpu(context, sides)
        arguments = (context, *map(byref, sides), byref(options), byref(result))

        def call(socket: int | None = None) -> None:
            if socket is not None:
                name = _native.encode(_name_of(replay))
                settings = _native.ReplayOptions(socket=socket, model=name, budget=replay_budget)
                options.replay = kept.pointer_to(settings)
            _native.call("lc_diagnose_sets", *arguments)

        if replay is None:
            call()
        else:
            place = "cpu" if device == "auto" else device
            serve_during(call, replay, replay_candidates, place, trust_remote_code, paths)

    placement.run(attempt)
    placement.add_warning_to("diagnosis", result)
    return Diagnosis("diagnosis", result, chosen.strict)
