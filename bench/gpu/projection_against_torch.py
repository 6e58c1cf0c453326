"""Times logitcheck.compare from hidden states beside PyTorch in chunks of rows, on one GPU.

PyTorch also makes float32 logits without TF32, from inputs distributed as those of
bench_gpu_projection. It computes only the KL and the largest difference of each row.
"""

import argparse
from functools import partial

import torch
from comparison import (
    VERIFIED_ROWS,
    Measures,
    first_line,
    joined,
    name_of,
    own_kl,
    parse_arguments,
    row_kl,
    time_logitcheck,
    time_peer,
    verdict,
    whole,
)
from torch import Tensor

CHUNK_ROWS = (128, 1024)
TIMED_RUNS = 5


def project(hidden: Tensor, head: Tensor) -> Tensor:
    if hidden.is_cuda and hidden.dtype != torch.float32:
        return torch.mm(hidden, head.T, out_dtype=torch.float32)
    return hidden.float() @ head.float().T


def in_chunks(golden: Tensor, port: Tensor, head: Tensor, chunk_rows: int) -> Measures:
    pairs = zip(golden.split(chunk_rows), port.split(chunk_rows), strict=True)
    return joined(whole(project(left, head), project(right, head)) for left, right in pairs)


def compare_with_torch(golden: Tensor, port: Tensor, head: Tensor, device: str) -> None:
    label = f"{list(golden.shape)} x {len(head)}, {name_of(head.dtype)}"
    exact = row_kl(*(side[:VERIFIED_ROWS].double() @ head.double().T for side in (golden, port)))
    own = partial(own_kl, {"hidden_states": golden}, {"hidden_states": port}, device, head)
    own_ms = time_logitcheck(own, exact, TIMED_RUNS)
    print(f"{label}: logitcheck.compare {own_ms:.3f} ms")

    peers = (partial(in_chunks, golden, port, head, chunk_rows) for chunk_rows in CHUNK_ROWS)
    try:
        torch_ms = min(time_peer(peer, exact, TIMED_RUNS) for peer in peers)
    except (RuntimeError, TypeError) as error:  # out of memory, or too old for out_dtype
        print(f"{label}: PyTorch was not measured: {first_line(error)}")
        return
    print(
        f"{label}: PyTorch in chunks {torch_ms:.3f} ms; "
        f"{torch_ms / own_ms:.2f}x its speed (aim above 1x: {verdict(own_ms < torch_ms, device)})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2048, 20480])
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--vocab", type=int, default=151936)
    arguments = parse_arguments(parser)
    width, device = arguments.width, arguments.device

    torch.set_float32_matmul_precision("highest")
    head = (torch.rand(arguments.vocab, width, device=device) - 0.5) * 3 * (12 / width) ** 0.5
    for rows in arguments.rows:
        golden = torch.randn(rows, width, device=device)
        port = golden + 0.02 * torch.randn_like(golden)
        for dtype in (torch.float32, torch.bfloat16):
            compare_with_torch(golden.to(dtype), port.to(dtype), head.to(dtype), device)


if __name__ == "__main__":
    main()
