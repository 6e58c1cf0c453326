"""Finding where a port first goes wrong."""

import os
import tempfile
from ctypes import byref
from typing import Any

from . import _native
from ._dump import write
from ._locations import Location, local_input, local_model
from ._placement import Placement
from ._results import Result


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


def diagnose(
    golden: Any,
    port: Any,
    *,
    noise_floor: Any = None,
    image: Location | None = None,
    model: Location | None = None,
    rules: Location | None = None,
    threads: int = 0,
) -> Diagnosis:
    """`logitcheck diagnose`. Each dump is a path, or a mapping that is saved meanwhile."""
    placement = Placement()
    with tempfile.TemporaryDirectory() as folder:

        def as_path(dump: Any, name: str) -> bytes | None:
            if dump is None or isinstance(dump, (str, os.PathLike)):
                return local_input(dump)
            path = os.path.join(folder, f"{name}.safetensors")
            write(path, dump if hasattr(dump, "keys") else {"logits": dump}, None, placement)
            return _native.encode(path)

        options = _native.DiagnoseOptions(
            model=local_model(model),
            noise_floor=as_path(noise_floor, "noise-floor"),
            image=local_input(image),
            rules=local_input(rules),
        )
        sides = (as_path(golden, "golden"), as_path(port, "port"))
        result = _native.Handle("lc_diagnosis_free")
        _native.call(
            "lc_diagnose", _native.context(threads=threads), *sides, byref(options), byref(result)
        )
    placement.add_warning_to("diagnosis", result)
    return Diagnosis("diagnosis", result)
