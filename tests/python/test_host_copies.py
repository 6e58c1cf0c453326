"""CUDA arrays that must go to the host. The arrays and the GPU's failures are stand-ins."""

import datetime
import os
import re
import warnings
from ctypes import byref, c_int

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.distributed
import torch.multiprocessing
from command import EMULATED, refusal
from logits import assert_contract, make_pair, reference_kl, save
from safetensors.numpy import load_file

import logitcheck
from logitcheck import _native

VERSIONS = r" \(CUDA driver (none|\d+\.\d+), runtime (none|\d+\.\d+)\)"
FULL = (_native.OUT_OF_MEMORY, "cannot allocate GPU memory")
NO_CUBLAS = (_native.DEVICE_FAILURE, "hidden states on a GPU need cuBLAS")

GOLDEN, PORT = make_pair()
PORT = PORT.astype(ml_dtypes.bfloat16)

needs_no_gpu = pytest.mark.skipif(
    _native.library.lc_count_gpus(byref(c_int()), None) == 0, reason="there is a GPU"
)


class OnGpu:
    """Host memory that DLPack presents as a GPU's."""

    def __init__(self, values):
        self.values, self.shape, self.copies = values, values.shape, 0

    def __getitem__(self, index):
        return type(self)(self.values[index])

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        return as_tensor(self.values).__dlpack__()

    def to_host(self):
        self.copies += 1
        return self.values.copy()


class CupyLike(OnGpu):
    get = OnGpu.to_host

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")


class JaxLike(OnGpu):
    def __array__(self, dtype=None, copy=None):
        return self.to_host()


class TorchLike(torch.Tensor):
    is_cuda = True

    def cpu(self):
        return self.as_subclass(torch.Tensor).clone()


def as_tensor(values):
    if values.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)


def torch_like(values):
    return as_tensor(values).as_subclass(TorchLike).requires_grad_()


class LibraryWithBadGpu:
    """The real library, but it counts a GPU, and the first call that needs that GPU fails."""

    def __init__(self, status, message):
        self.real, self.failure, self.calls = _native.library, (status, message), 0

    def __getattr__(self, name):
        if name == "lc_count_gpus":
            return lambda *_: 0
        if name not in ("lc_compare", "lc_compare_tensors", "lc_save", "lc_scan_shard"):
            return getattr(self.real, name)
        self.calls += 1
        return self.fail if self.calls == 1 else getattr(self.real, name)

    def fail(self, *arguments):
        arguments[-1]._obj.message = self.failure[1].encode()
        return self.failure[0]


def break_gpu(monkeypatch, failure):
    library = LibraryWithBadGpu(*failure)
    monkeypatch.setattr(_native, "library", library)
    return library


@pytest.fixture(params=[pytest.param(None, marks=needs_no_gpu), FULL, NO_CUBLAS])
def warning(request, monkeypatch):
    """Leaves the library without a GPU that can serve, and gives the pattern of the warning."""
    reason = "[^(]*(GPU|CUDA).*"
    if request.param:
        reason = break_gpu(monkeypatch, request.param).failure[1]
    return f"CUDA arrays were copied to the host: {reason}{VERSIONS}"


def assert_warned(result, warning):
    (text,) = [text for text in result.warnings if "CUDA" in text]
    assert re.fullmatch(warning, text) and len(re.findall(VERSIONS, text)) == 1
    assert "CUDA arrays were copied" in repr(result)


@needs_no_gpu
@pytest.mark.parametrize("device", ["auto", "cpu"])
@pytest.mark.parametrize("on_gpu", [CupyLike, JaxLike, torch_like])
def test_each_framework_copies_its_own_arrays(on_gpu, device):
    result = logitcheck.compare(on_gpu(GOLDEN)[:, ::2], on_gpu(PORT)[:, ::2], device=device)
    assert_contract(result.kl, reference_kl(GOLDEN[:, ::2], PORT[:, ::2]))
    assert result.report["device"] == "cpu"
    assert_warned(result, f"CUDA arrays were copied to the host: .+{VERSIONS}")


def test_logits(warning):
    result = logitcheck.compare(save("golden.safetensors", GOLDEN), {"logits": CupyLike(PORT)})
    assert_contract(result.kl, reference_kl(GOLDEN, PORT))
    assert_warned(result, warning)


def test_a_head_alone_on_the_gpu(warning):
    golden, port = make_pair(vocab=16, noise=0.1)
    head = make_pair(rows=300, vocab=16)[0] / 16
    result = logitcheck.compare(golden, port, lm_head={"weight": JaxLike(head)})
    wide = head.T.astype(np.float64)
    np.testing.assert_allclose(result.kl, reference_kl(golden @ wide, port @ wide), 1e-3)
    assert_warned(result, warning)


def test_tensors(warning):
    result = logitcheck.compare_tensors(CupyLike(GOLDEN), JaxLike(PORT), atol=0.02, rtol=0)
    bad_count = np.sum(np.abs(PORT.astype(np.float64) - GOLDEN) > 0.02)
    assert result.report["tensors"][0]["bad_count"] == bad_count > 0
    assert_warned(result, warning)


def test_a_diagnosis(warning):
    result = logitcheck.diagnose(CupyLike(GOLDEN), {"logits": JaxLike(1.5 * GOLDEN)})
    assert result.stage == "logits"
    assert result.causes == logitcheck.diagnose(GOLDEN, 1.5 * GOLDEN).causes
    assert_warned(result, warning)


def test_saving(warning):
    with pytest.warns(UserWarning, match=warning):
        logitcheck.save("out.safetensors", {"logits": CupyLike(PORT)})
    assert load_file("out.safetensors")["logits"].tobytes() == PORT.tobytes()


def test_asking_for_the_cpu_beside_a_gpu_needs_no_warning(monkeypatch):
    break_gpu(monkeypatch, FULL).calls = 1  # past its failure, which only a GPU's work would meet
    port = CupyLike(PORT)
    result = logitcheck.compare(GOLDEN, port, device="cpu")
    assert_contract(result.kl, reference_kl(GOLDEN, PORT))
    assert (port.copies, result.warnings) == (1, [])


def test_host_arrays_get_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        logitcheck.save("out.safetensors", {"logits": PORT})
    assert logitcheck.compare(GOLDEN, PORT).warnings == []


@needs_no_gpu
@pytest.mark.parametrize("check", [logitcheck.compare, logitcheck.compare_tensors])
def test_asking_for_a_missing_gpu_is_an_error_with_the_versions(check):
    port = CupyLike(PORT)
    with pytest.raises(logitcheck.Error, match=VERSIONS):
        check(GOLDEN, port, device="cuda")
    assert port.copies == 0


@pytest.mark.parametrize(
    ("device", "on_gpu", "failure"),
    [
        ("cuda", CupyLike, NO_CUBLAS),
        ("cuda:1", CupyLike, FULL),
        ("auto", CupyLike, (5, "the shapes differ")),
        ("auto", np.array, (_native.OUT_OF_MEMORY, "out of memory")),
    ],
)
def test_other_failures_are_not_retried(monkeypatch, device, on_gpu, failure):
    library = break_gpu(monkeypatch, failure)
    monkeypatch.setattr(_native, "context", lambda *_: None)
    with pytest.raises((logitcheck.Error, MemoryError), match=failure[1]):
        logitcheck.compare(GOLDEN, on_gpu(PORT), device=device)
    assert library.calls == 1


@pytest.mark.skipif(not EMULATED.exists(), reason="built without CUDA")
def test_the_command_names_a_driver_that_is_too_old():
    path = save("golden.safetensors", GOLDEN)
    settings = os.environ | {"LC_EMULATOR_OLD_DRIVER": "1"}
    message = refusal("compare", path, path, "--device=cuda", program=EMULATED, env=settings)
    assert re.search(
        r"too old[^(]*\(CUDA error 35\) \(CUDA driver 10\.2, runtime [\d.]+\)$", message
    )


def run_rank(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", datetime.timedelta(seconds=60), 2, rank
    )
    golden, port = GOLDEN, PORT[:, :137]
    if rank == 1:
        _native.library = LibraryWithBadGpu(*FULL)
        golden, port = JaxLike(GOLDEN), CupyLike(PORT[:, 137:])
    result = logitcheck.distributed.compare(golden, port)
    assert_contract(result.kl, reference_kl(GOLDEN, PORT))
    assert_warned(result, f"rank 1: CUDA arrays were copied to the host: {FULL[1]}{VERSIONS}")
    torch.distributed.destroy_process_group()


def test_every_rank_hears_of_one_rank_s_copy(tmp_path, monkeypatch):
    # Fresh interpreters import this file by its plain name.
    monkeypatch.syspath_prepend(os.path.dirname(__file__))
    worker = __import__("test_host_copies").run_rank
    ranks = torch.multiprocessing.spawn(worker, (tmp_path / "store",), 2, join=False)
    while not ranks.join():
        pass
    assert [process.exitcode for process in ranks.processes] == [0, 0]
