"""What the Python benchmarks share: the device, PyTorch's side of a comparison, and the clock."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

import logitcheck

VERIFIED_ROWS = 16

Measures = tuple[Tensor, Tensor]  # each row's KL and largest difference


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds --device, and prints what it is."""
    parser.add_argument(
        "--device", choices=("cuda", "cpu"), default="cuda", help="cpu only rehearses the code"
    )
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("not measured: this needs a GPU and a CUDA build of PyTorch")
    name = torch.cuda.get_device_name() if arguments.device == "cuda" else "the CPU (not a GPU)"
    print(f"{name}, PyTorch {torch.__version__}")
    torch.manual_seed(1)
    return arguments


def verdict(is_met: bool, device: str) -> str:
    if device != "cuda":
        return "no measurement"
    return "met" if is_met else "MISSED"


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def own_kl(golden: object, port: object, device: str, lm_head: Tensor | None = None) -> Tensor:
    """The device is named, since "auto" may turn to the CPU."""
    return torch.from_numpy(logitcheck.compare(golden, port, device=device, lm_head=lm_head).kl)


def row_kl(golden: Tensor, port: Tensor) -> Tensor:
    golden_log, port_log = golden.log_softmax(-1), port.log_softmax(-1)
    return (golden_log.exp() * (golden_log - port_log)).sum(-1)


def whole(golden: Tensor, port: Tensor) -> Measures:
    golden, port = golden.float(), port.float()
    return row_kl(golden, port), (port - golden).abs().amax(-1)


def joined(chunks: Iterable[Measures]) -> Measures:
    kl, difference = zip(*chunks, strict=True)
    return torch.cat(kl), torch.cat(difference)


def _time(work: Callable[[], Tensor], runs: int) -> tuple[float, Tensor]:
    """Median milliseconds and the last result. The first runs compile and allocate."""
    warm_ups, seconds = 1 + runs // 10, []
    for _ in range(warm_ups + runs):
        start = time.perf_counter()
        kl = work()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[warm_ups:]), kl.double()


def time_logitcheck(work: Callable[[], Tensor], exact_kl: Tensor, runs: int) -> float:
    """`exact_kl` is of the first rows."""
    milliseconds, kl = _time(work, runs)
    if not kl[: len(exact_kl)].allclose(exact_kl.cpu(), rtol=1e-3, atol=0):
        sys.exit("logitcheck's KL is wrong")
    return milliseconds


def time_peer(peer: Callable[[], Measures], exact_kl: Tensor, runs: int) -> float:
    """Timed until the results are on the host, as logitcheck's are."""

    def work() -> Tensor:
        kl, _difference = (result.cpu() for result in peer())
        return kl

    milliseconds, kl = _time(work, runs)
    if not kl[: len(exact_kl)].allclose(exact_kl.cpu(), rtol=1e-2, atol=1e-5):
        raise RuntimeError("its KL is wrong")
    return milliseconds


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
