"""CUDA arrays through DLPack. It also runs as a script, without pytest, and then needs a GPU."""

import importlib
import os
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import torch

import logitcheck
from logitcheck._views import _tensor_in, view_of

needs_a_gpu = unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
EXPANDABLE = "expandable_segments:True"


def exact_kl(golden, port):
    p, q = golden.double().log_softmax(-1), port.double().log_softmax(-1)
    return (p.exp() * (p - q)).sum(-1).cpu().numpy()


@needs_a_gpu
class CudaArrays(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.device = f"cuda:{torch.cuda.device_count() - 1}"
        self.golden = 3 * torch.randn(33, 151936, device=self.device)
        self.port = self.golden + 0.05 * torch.randn_like(self.golden)

    def check(self, golden, port):
        result = logitcheck.compare(golden, port)
        self.assertEqual(result.report["device"], self.device)
        np.testing.assert_allclose(result.kl, exact_kl(golden.to(self.device), port.detach()), 1e-4)

    def test_dtypes_views_and_mixed_places(self):
        self.check(self.golden, self.port.bfloat16())
        self.check(self.golden.cpu(), self.port.half())
        self.check(self.golden[:, 3:-2], self.port.requires_grad_()[:, 3:-2])
        self.check(self.golden[:, ::2], self.port[:, ::2])

    def test_the_comparison_waits_for_the_current_stream(self):
        late = torch.full_like(self.port, torch.nan)
        torch.cuda.synchronize(self.device)
        with torch.cuda.device(self.device), torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(1_000_000_000)
            self.check(self.golden, late.copy_(self.port))

    def test_the_cpu_takes_cuda_arrays(self):
        result = logitcheck.compare(self.golden, self.port.bfloat16(), device="cpu")
        self.assertEqual(result.report["device"], "cpu")
        np.testing.assert_allclose(result.kl, exact_kl(self.golden, self.port.bfloat16()), 1e-4)

    def test_tensors(self):
        entry = logitcheck.compare_tensors(self.golden, self.port, atol=0.1, rtol=0).report[
            "tensors"
        ][0]
        self.assertEqual(entry["bad_count"], int(((self.port - self.golden).abs() > 0.1).sum()))


@needs_a_gpu
class ExpandableSegments(unittest.TestCase):
    """This allocator maps a tensor's memory in pieces, which the driver knows as separate ones."""

    def test_a_tensor_of_many_pieces_is_read_in_place(self):
        if os.environ.get("PYTORCH_CUDA_ALLOC_CONF") != EXPANDABLE:
            self.repeat_in_a_process_that_starts_with_the_setting()
            return
        golden = 3 * torch.randn(353, 151936, device="cuda")
        port = golden + 0.05 * torch.randn_like(golden)
        self.assertTrue(any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()))
        result = logitcheck.compare(golden, port)
        self.assertEqual(result.report["device"], "cuda:0")
        np.testing.assert_allclose(result.kl, exact_kl(golden, port), 1e-4)
        (entry,) = logitcheck.compare_tensors(golden, port, atol=0.1, rtol=0).report["tensors"]
        self.assertEqual(entry["bad_count"], int(((port - golden).abs() > 0.1).sum()))

    def repeat_in_a_process_that_starts_with_the_setting(self):
        folders = [str(Path(logitcheck.__file__).parents[1]), *sys.path]
        settings = {"PYTORCH_CUDA_ALLOC_CONF": EXPANDABLE, "PYTHONPATH": os.pathsep.join(folders)}
        command = [sys.executable, __file__, type(self).__name__]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)


class OtherFramework(unittest.TestCase):
    def load(self, module):
        try:
            return importlib.import_module(module)
        except ImportError as error:
            self.skipTest(f"{module} cannot be imported: {type(error).__name__}")

    def setUp(self):
        random = np.random.default_rng(0)
        self.golden = 3 * random.standard_normal((33, 151936), np.float32)
        self.port = self.golden + 0.05 * random.standard_normal(self.golden.shape, np.float32)

    def check(self, golden, port):
        result = logitcheck.compare(golden, port)
        self.assertEqual(result.report["device"], "cuda:0")
        exact = exact_kl(*(torch.from_numpy(self.download(side)) for side in (golden, port)))
        np.testing.assert_allclose(result.kl, exact, 1e-4)


@needs_a_gpu
class JaxArrays(OtherFramework):
    def setUp(self):
        super().setUp()
        # JAX would otherwise keep three quarters of the GPU from the other tests.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = self.load("jax")
        if self.jax.default_backend() != "gpu":
            self.skipTest("this JAX cannot use a GPU")
        self.golden, self.port = self.jax.device_put((self.golden, self.port))

    def download(self, array):
        return np.array(array, np.float64)

    def test_dtypes_slices_and_mixed_places(self):
        self.check(self.golden, self.port.astype("bfloat16"))
        self.check(np.array(self.golden), self.port.astype("float16"))
        self.check(self.golden[:, 3:-2], self.port[:, 3:-2])

    def test_the_comparison_waits_for_a_result_that_is_still_being_computed(self):
        def negate_often(values, times):
            return self.jax.lax.fori_loop(0, times, lambda _, each: -each, values)

        self.check(self.golden, self.jax.jit(negate_often, static_argnums=1)(-self.port, 10_001))


@needs_a_gpu
class CupyArrays(OtherFramework):
    def setUp(self):
        super().setUp()
        self.cupy = self.load("cupy")
        self.golden, self.port = self.cupy.asarray(self.golden), self.cupy.asarray(self.port)

    def download(self, array):
        return self.cupy.asnumpy(array)

    def test_dtypes_views_and_mixed_places(self):
        self.check(self.golden, self.port.astype("float16"))
        self.check(self.golden.get(), self.port)
        self.check(self.golden[:, 3:-2], self.port[:, 3:-2])
        self.check(self.golden[:, ::2], self.port[:, ::2])

    def test_the_comparison_waits_for_the_current_stream(self):
        late = self.cupy.full_like(self.port, np.nan)
        self.cupy.cuda.Device().synchronize()
        stream = self.cupy.cuda.Stream(non_blocking=True)
        with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(1_000_000_000)
            self.cupy.copyto(late, self.port)
            self.check(self.golden, late)


class SecondGpu:
    is_current = False

    def __enter__(self):
        self.is_current = True

    def __exit__(self, *_):
        self.is_current = False


class CupyLike:
    """Host memory behind CuPy's interface. It notes each call, and whether its GPU was current."""

    def __init__(self, values):
        self.values, self.device, self.calls = values, SecondGpu(), []

    def __dlpack_device__(self):
        return 2, 1

    def __dlpack__(self, *, stream):
        self.calls.append((stream, self.device.is_current))
        return self.values.__dlpack__()

    def copy(self):
        self.calls.append(("copy", self.device.is_current))
        self.values = self.values.copy()
        return self


class Protocol(unittest.TestCase):
    def test_an_array_is_exported_and_copied_with_its_own_gpu_current(self):
        array = CupyLike(np.zeros((4, 6), np.float32)[:, ::2])
        view_of(array)
        self.assertEqual(array.calls, [(1, True), ("copy", True), (1, True)])
        self.assertFalse(array.device.is_current)

    @unittest.skipUnless(hasattr(torch, "float4_e2m1fn_x2"), "this PyTorch has no float4")
    def test_lanes_are_part_of_a_type(self):
        pairs = torch.zeros(4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
        self.assertEqual(view_of(pairs).dtype, "float4_packed")

        class TwoHalves(CupyLike):
            def __dlpack__(self, *, stream):
                capsule = self.values.__dlpack__()
                tensor = _tensor_in(capsule, b"dltensor").contents
                tensor.bits, tensor.lanes = 16, 2
                return capsule

        with self.assertRaisesRegex(logitcheck.Error, "not supported"):
            view_of(TwoHalves(np.zeros(4, np.float32)))


if __name__ == "__main__":
    if not torch.cuda.is_available() and Protocol.__name__ not in sys.argv:
        sys.exit("this PyTorch cannot use a GPU, so CUDA arrays were not tested")
    unittest.main()
