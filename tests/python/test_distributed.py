"""Sharded logits on gloo ranks, against one process and a long-double reference."""

import datetime
import os

import numpy as np
import pytest
import torch
import torch.distributed
import torch.multiprocessing
from logits import QWEN_PROMPT, assert_contract, make_pair, reference_kl

import logitcheck

CUTS = {"vocab": {2: [0, 137, 500], 3: [0, 1, 400, 500]}, "tokens": {2: [0, 2, 9], 3: [0, 4, 4, 9]}}


def hard_pair():
    golden, port = make_pair()
    port[0] = golden[0] + np.float32(1e-6) * np.sin(golden[0])
    port[1] += 300
    port[2] = 40 * make_pair(seed=1)[0][2]
    golden[3, 137:] = port[3, 137:] = -np.inf
    golden[4, :400] = -np.inf
    port[5, 400:] = -1e4
    port[6] = golden[6]
    return golden, port


def exact_kl(golden, port):
    with np.errstate(all="ignore"):
        return reference_kl(golden, port)


def compare_sharded(golden, port, axis, **options):
    rank, cuts = torch.distributed.get_rank(), CUTS[axis][torch.distributed.get_world_size()]
    own = (
        np.s_[..., cuts[rank] : cuts[rank + 1]]
        if axis == "vocab"
        else np.s_[..., cuts[rank] : cuts[rank + 1], :]
    )
    golden = golden if rank == 0 else golden[own]
    return logitcheck.distributed.compare(golden, torch.tensor(port)[own], sharded=axis, **options)


def check_like_one_process(golden, port, axis, **options):
    ours, alone = (
        compare_sharded(golden, port, axis, **options),
        logitcheck.compare(golden, port, **options),
    )
    for name in ours.per_token_names():
        np.testing.assert_allclose(
            ours.per_token(name),
            alone.per_token(name),
            1e-4,
            1e-18 if "kl" in name else 1e-6,
            err_msg=name,
        )
    failures = [[len(case["failures"]) for case in each.report["cases"]] for each in (ours, alone)]
    assert ours.passed == alone.passed and failures[0] == failures[1]
    return ours


def check_results(axis):
    golden, port = make_pair()
    assert check_like_one_process(golden, port, axis, tokens=QWEN_PROMPT).passed
    assert not check_like_one_process(golden, port, axis, atol=0.02).passed
    tokens = [7, 499, 0, 136, 450, 137, 399, 400, 1]
    hard = check_like_one_process(*hard_pair(), axis, tokens=tokens)
    assert_contract(hard.kl, exact_kl(*hard_pair()))
    batch = [side.reshape(2, 9, 500) for side in make_pair(rows=18)]
    check_like_one_process(
        *batch, axis, tokens=[tokens] * 2, attention_mask=[[1] * 9, [0] * 3 + [1] * 6]
    )
    for value, columns in ((np.nan, 450), (-np.inf, 3), (-np.inf, slice(None))):
        broken = port.copy()
        broken[8, columns] = value
        assert not check_like_one_process(golden, broken, axis).passed


def check_flat_goldens(axis):
    golden, other = make_pair()[0], make_pair(seed=1)[0]
    flat, suppressed = golden / 30, golden / 30
    suppressed[:, 137:] = -np.inf
    for options in ({}, {"tokens": QWEN_PROMPT}):
        for ours in (flat, suppressed):
            assert check_like_one_process(ours, ours + other / 300, axis, **options).passed
            wrong = check_like_one_process(ours, ours + other / 30, axis, **options)
            assert "zeros" in wrong.report["cases"][0]["failures"][0]
    # The parts' entropies must add up to the whole's, also where their masses differ.
    flat[:, :137] += 0.2
    zeros = reference_kl(flat, 0 * flat).mean()
    failure = compare_sharded(flat, 0 * flat, axis).report["cases"][0]["failures"][0]
    assert f"theirs {zeros:.2g}." in failure


def check_that_all_ranks_raise(rank):
    golden, port = make_pair()
    for bad_golden, bad_port, options in (
        (golden, "no array", {}),
        (golden[:, :7], port, {}),
        (golden, port.astype(int), {}),
        (golden, port[:5], {}),
        (golden, port, {"max_kl_div": 5}),
    ):
        with pytest.raises(logitcheck.Error, match=r"rank 1|disagree"):
            if rank == 1:
                logitcheck.distributed.compare(bad_golden, bad_port, **options)
            else:
                logitcheck.distributed.compare(golden, port)
    with pytest.raises(logitcheck.Error, match="must be an array"):
        logitcheck.distributed.compare("golden.safetensors", port)
    inverted = {"tokens": [0, 0, *range(1, 8)], "attention_mask": [1, 1] + [0] * 7}
    with pytest.raises(logitcheck.Error, match="passed, but with"):
        compare_sharded(golden[:9], port[:9], "vocab", strict=True, **inverted)


def run_rank(rank, world, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", datetime.timedelta(seconds=60), world, rank
    )
    check_that_all_ranks_raise(rank)
    for axis in CUTS:
        check_results(axis)
        check_flat_goldens(axis)
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("world", [2, 3])
def test_shards_give_the_result_of_one_process(world, tmp_path, monkeypatch):
    # Fresh interpreters import this file by its plain name.
    monkeypatch.syspath_prepend(os.path.dirname(__file__))
    worker = __import__("test_distributed").run_rank
    ranks = torch.multiprocessing.spawn(worker, (world, tmp_path / "store"), world, join=False)
    while not ranks.join():
        pass
    assert [process.exitcode for process in ranks.processes] == [0] * world
