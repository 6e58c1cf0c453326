"""Times the whole logitcheck.compare call beside torch.compile and eager PyTorch, on one GPU.

PyTorch computes only the KL and the largest difference of each row, which is less than compare
does. The logits are distributed as those of bench_gpu_scan.
"""

import argparse
from functools import partial

import torch
from comparison import (
    VERIFIED_ROWS,
    first_line,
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

COLUMNS = 151936
AIMED_SHAPE, AIMED_SPEED_UP = (353, COLUMNS), 2
TIMED_RUNS = 21
TYPES = (
    (torch.float32, torch.float32),
    (torch.bfloat16, torch.bfloat16),
    (torch.float32, torch.bfloat16),
)


def compare_with_peers(golden: Tensor, port: Tensor, device: str) -> None:
    label = f"{len(golden)} x {golden.shape[1]}, {name_of(golden.dtype)}/{name_of(port.dtype)}"
    exact = row_kl(golden[:VERIFIED_ROWS].double(), port[:VERIFIED_ROWS].double())
    own_ms = time_logitcheck(partial(own_kl, golden, port, device), exact, TIMED_RUNS)
    print(f"{label}: logitcheck.compare {own_ms:.3f} ms")

    # After eight shapes or types of one function, PyTorch would silently run it uncompiled.
    torch.compiler.reset()
    for name, peer in (("eager", whole), ("torch.compile", torch.compile(whole, dynamic=False))):
        try:
            peer_ms = time_peer(partial(peer, golden, port), exact, TIMED_RUNS)
        except RuntimeError as error:  # out of memory, or no compiler
            print(f"{label}: {name} was not measured: {first_line(error)}")
            continue
        speed_up, aim = peer_ms / own_ms, ""
        if peer is not whole and golden.shape == AIMED_SHAPE:
            aim = f" (aim {AIMED_SPEED_UP}x: {verdict(speed_up >= AIMED_SPEED_UP, device)})"
        print(f"{label}: {name} {peer_ms:.3f} ms; {speed_up:.2f}x its speed{aim}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[11, 353, 4096])
    parser.add_argument("--columns", type=int, default=COLUMNS)
    arguments = parse_arguments(parser)

    for rows in arguments.rows:
        golden = 3 * torch.randn(rows, arguments.columns, device=arguments.device)
        port = golden + 0.05 * torch.randn_like(golden)
        for golden_type, port_type in TYPES:
            compare_with_peers(golden.to(golden_type), port.to(port_type), arguments.device)


if __name__ == "__main__":
    main()
