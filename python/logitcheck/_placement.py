"""Decides whether CUDA arrays are read where they are, or copied to the host."""

from collections.abc import Callable
from ctypes import byref, c_int
from typing import Any, TypeVar

from . import _native
from ._errors import DeviceError
from ._views import host_copy, is_cuda

Outcome = TypeVar("Outcome")


class Placement:
    """Serves one call. Every array goes through place(), and the library is called under run()."""

    def __init__(self, device: str = "auto") -> None:
        self.device = device  # becomes "cpu" when "auto" gives up on the GPU
        self.warning: str | None = None
        self._has_cuda_arrays = False

    def place(self, array: Any) -> Any:
        """The array to show to the library."""
        if not is_cuda(array):
            return array
        # Only now, because counting GPUs starts CUDA, which host arrays should not wait for.
        if not self._has_cuda_arrays and self.device in ("auto", "cpu"):
            try:
                _native.call("lc_count_gpus", byref(c_int()))
            except (DeviceError, MemoryError) as error:
                self._give_up_on_gpu(error)
        self._has_cuda_arrays = True
        return host_copy(array) if self.device == "cpu" else array

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Does `work`, and once more if the GPU fails it. So `work` must place its arrays itself.

        Only trying shows that a GPU is too old or too full, or that cuBLAS is missing.
        """
        try:
            return work()
        except (DeviceError, MemoryError) as error:
            if self.device != "auto" or not self._has_cuda_arrays:
                raise
            self._give_up_on_gpu(error)
        return work()

    def add_warning_to(self, kind: str, result: _native.Handle) -> None:
        if self.warning:
            _native.call(f"lc_{kind}_add_warning", result, _native.encode(self.warning))

    def _give_up_on_gpu(self, cause: Exception) -> None:
        self.device = "cpu"
        reason = _native.with_cuda_versions(str(cause))
        self.warning = f"CUDA arrays were copied to the host: {reason}"
