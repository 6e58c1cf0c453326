"""Measures the KL that cuBLAS's rounding alone gives: hidden states against their float64 logits.

16-bit types run on tensor cores, which truncate as they add, so their floor may be above float32's.
"""

import argparse
import itertools
import sys

import torch
from comparison import name_of, own_kl, parse_arguments, verdict

ROWS = 64
WARNED_GATE = 1e-9  # compare warns of a gate below this, so the floor must stay under it
WRONG_PRODUCT = 1e-5  # more than any order of float32 additions explains

# The logits' deviation and mean. Some models' logits lie far below 0, where sums are coarser.
DISTRIBUTIONS = ((3, 0), (10, 0), (3, -100))


def measure_floor(
    dtype: torch.dtype, vocab: int, width: int, deviation: int, mean: int, device: str
) -> float:
    head = torch.randn(vocab, width, device=device) / width**0.5
    hidden = deviation * torch.randn(ROWS, width, device=device)
    head[:, 0], hidden[:, 0] = 1, mean
    head, hidden = head.to(dtype), hidden.to(dtype)
    exact = (hidden.double() @ head.double().T).cpu()
    return float(own_kl({"logits": exact}, {"hidden_states": hidden}, device, head).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[2048, 8192])
    parser.add_argument("--vocab", type=int, default=32768)
    arguments = parse_arguments(parser)

    dtypes = (torch.bfloat16, torch.float16, torch.float32)
    for dtype, width, (deviation, mean) in itertools.product(
        dtypes, arguments.widths, DISTRIBUTIONS
    ):
        floor = measure_floor(dtype, arguments.vocab, width, deviation, mean, arguments.device)
        print(
            f"{name_of(dtype)}, width {width}, logits {mean} +- {deviation}: floor {floor:.1e} "
            f"(aim under {WARNED_GATE:g}: {verdict(floor < WARNED_GATE, arguments.device)})"
        )
        if not floor < WRONG_PRODUCT:
            sys.exit("that is more than rounding: the product is wrong")


if __name__ == "__main__":
    main()
