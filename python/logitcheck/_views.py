"""Looks at any framework's array in place, through DLPack."""

import ctypes
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error

DLPACK_HOST_DEVICES = (1, 3)  # ordinary and pinned memory
DLPACK_CUDA_DEVICES = (2, 13)  # ordinary and managed memory

# The library works on CUDA's legacy default stream, which DLPack calls 1. The array's framework
# makes that stream wait for its own.
DLPACK_LEGACY_STREAM = 1

# By DLPack's type code, the bits of a lane and the lanes of an element.
DLPACK_DTYPES = {
    **{(0, bits, 1): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits, 1): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits, 1): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16, 1): "bfloat16",
    (5, 64, 1): "complex64",
    (6, 8, 1): "bool",
    (10, 8, 1): "float8_e4m3fn",
    (11, 8, 1): "float8_e4m3fnuz",
    (12, 8, 1): "float8_e5m2",
    (13, 8, 1): "float8_e5m2fnuz",
    (14, 8, 1): "float8_e8m0fnu",
    (17, 4, 2): "float4_packed",
}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_tensor_in = ctypes.PYFUNCTYPE(POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(slots=True)
class View:
    owner: object  # keeps the memory alive
    address: int
    dtype: str
    shape: list[int]
    strides: list[int]  # in elements
    memory: int = _native.HOST

    def dtype_number(self) -> int:
        if self.dtype not in _native.DTYPES:
            raise Error(f"arrays of type {self.dtype} are not supported")
        return _native.DTYPES[self.dtype]


def _contiguous_strides(shape: list[int]) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def is_contiguous(view: View) -> bool:
    steps = zip(view.shape, view.strides, _contiguous_strides(view.shape), strict=True)
    return 0 in view.shape or all(size == 1 or own == usual for size, own, usual in steps)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works this out anew each time, which would be a tenth of a call's overhead."""
    return dtype.name


def _view_numpy(array: NDArray[Any]) -> View:
    """NumPy's own DLPack export lacks bfloat16 and read-only arrays."""
    size = array.itemsize
    if np.ma.is_masked(array):
        raise Error("masked arrays are not supported")
    if (
        not array.dtype.isnative
        or not array.flags.aligned
        or any(step % size for step in array.strides)
    ):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    strides = [step // size for step in array.strides]
    return View(array, array.ctypes.data, _name_of(array.dtype), list(array.shape), strides)


def _view_dlpack(array: Any, is_cuda: bool) -> View:
    # The capsule stays unclaimed, so that it releases the array when the view goes.
    capsule = array.__dlpack__(stream=DLPACK_LEGACY_STREAM) if is_cuda else array.__dlpack__()
    tensor = _tensor_in(capsule, b"dltensor").contents
    shape = tensor.shape[: tensor.ndim]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else _contiguous_strides(shape)
    kind = (tensor.code, tensor.bits, tensor.lanes)
    dtype = DLPACK_DTYPES.get(kind, f"{getattr(array, 'dtype', '?')} (DLPack type {kind})")
    address = (tensor.data or 0) + tensor.byte_offset
    return View(capsule, address, dtype, shape, strides, _native.CUDA if is_cuda else _native.HOST)


def is_torch(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def _is_on_nvidia(tensor: Any) -> bool:
    """ROCm's tensors call themselves CUDA too."""
    return bool(tensor.is_cuda and not sys.modules["torch"].version.hip)


def _view_torch(tensor: Any, make_contiguous: bool) -> View:
    if hasattr(tensor, "placements"):
        raise Error("this tensor is sharded: give its to_local() to logitcheck.distributed.compare")
    torch = sys.modules["torch"]
    tensor = tensor.detach().resolve_conj().resolve_neg()
    tensor = tensor if _is_on_nvidia(tensor) else tensor.cpu()
    guard: AbstractContextManager[object] = nullcontext()
    if tensor.is_cuda:
        guard = torch.cuda.device(tensor.device)
    with guard:
        return _view_dlpack(
            tensor.clone(memory_format=torch.contiguous_format) if make_contiguous else tensor,
            tensor.is_cuda,
        )


def _view_cuda(array: Any, make_contiguous: bool) -> View:
    """CuPy copies to the current GPU and orders that GPU's streams, wherever the array is."""
    device = getattr(array, "device", None)
    with device if isinstance(device, AbstractContextManager) else nullcontext():
        return _view_dlpack(array.copy() if make_contiguous else array, is_cuda=True)


def _dlpack_device(array: Any) -> int | None:
    try:
        return int(array.__dlpack_device__()[0])
    except (AttributeError, BufferError):  # a list, or JAX on several devices or on a TPU
        return None


def _view(array: Any, make_contiguous: bool) -> View:
    if is_torch(array):
        return _view_torch(array, make_contiguous)
    device = None if isinstance(array, np.ndarray) else _dlpack_device(array)
    if device in DLPACK_CUDA_DEVICES:
        return _view_cuda(array, make_contiguous)
    if device in DLPACK_HOST_DEVICES and not make_contiguous:
        return _view_dlpack(array, is_cuda=False)
    return _view_numpy(np.asanyarray(array, order="C" if make_contiguous else None))


def view_of(array: Any, is_usable: Callable[[View], bool] = is_contiguous) -> View:
    """Copies the array, where it lives, only when its strides or its alignment require it."""
    view = _view(array, make_contiguous=False)
    if not is_usable(view) or view.address % _native.DTYPE_SIZES[view.dtype_number()]:
        view = _view(array, make_contiguous=True)
    if not is_usable(view):
        raise Error(f"an array with strides {view.strides} must be made contiguous first")
    return view


def is_cuda(array: Any) -> bool:
    if is_torch(array):
        return _is_on_nvidia(array)
    return not isinstance(array, np.ndarray) and _dlpack_device(array) in DLPACK_CUDA_DEVICES


def host_copy(array: Any) -> Any:
    """A CUDA array as its own framework copies it, or the array itself if that offers no way."""
    if is_torch(array):
        return array.detach().cpu()  # It stays a tensor, since numpy() refuses bfloat16.
    if hasattr(array, "get"):  # CuPy refuses the implicit transfer that NumPy asks for.
        return array.get()
    return np.asarray(array) if hasattr(array, "__array__") else array


def on_host(array: Any) -> NDArray[Any]:
    """For small arrays, such as tokens."""
    if is_torch(array):
        array = array.detach().cpu().numpy()
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):
        array = array.get()
    return np.asarray(array)


def integers(name: str, array: Any) -> NDArray[np.int64]:
    values = on_host(array)
    if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and np.any(values % 1 != 0)):
        raise Error(f"{name} must hold whole numbers")
    return np.ascontiguousarray(values, np.int64)


def describe_arrays(
    arrays: Mapping[str, Any], kept_view: Callable[[Any], View]
) -> ctypes.Array[_native.Array]:
    """`kept_view` must keep its views for as long as the descriptions are used."""
    views = [kept_view(array) for array in arrays.values()]
    described = (_native.Array * len(views))()
    for index, (name, view) in enumerate(zip(arrays, views, strict=True)):
        shape = [*view.shape, 2] if view.dtype == "complex64" else view.shape
        if len(shape) > _native.MAX_RANK:
            raise Error(f"{name!r} has more axes than the rank limit of {_native.MAX_RANK}")
        described[index] = _native.Array(
            name=_native.encode(name),
            data=view.address,
            dtype=view.dtype_number(),
            rank=len(shape),
            shape=tuple(shape),
            memory=view.memory,
        )
    return described
