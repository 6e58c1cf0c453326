"""A dump in memory gives the result that its file gives."""

import functools
import gc
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from command import ROOT, report
from logits import assert_contract, make_pair, reference_kl

import logitcheck
from logitcheck import _sides

GOLDEN, PORT = make_pair()
TOKENS = np.arange(1, 10)
TOP_IDS = np.argsort(-PORT)[:, :5]
TOP = np.take_along_axis(torch.tensor(PORT).log_softmax(-1).numpy(), TOP_IDS, -1)
BROKEN = np.where(TOKENS[:, None] == 4, PORT[:, ::-1], PORT)


def case(logits, metadata=None, **arrays):
    return {"logits": logits, "tokens": TOKENS[: len(logits)], **arrays}, metadata or {}


PAIRS = {
    "plain": ([case(GOLDEN)], [case(PORT)]),
    "broken": ([case(GOLDEN, block=GOLDEN)], [case(BROKEN, block=BROKEN)]),
    "vision": ([case(GOLDEN, {"vision_token_ids": "3,5,4,4"})], [case(BROKEN)]),
    "origins": ([case(GOLDEN, {"model_revision": "1"})], [case(PORT, {"model_revision": "2"})]),
    "first-row": ([case(GOLDEN)], [({"logits": PORT[4:]}, {"first_row": "4"})]),
    "top": ([case(GOLDEN)], [({"top_ids": TOP_IDS, "top_logprobs": TOP}, {})]),
    "unnamed": ([case(GOLDEN)], [({"array": PORT}, {})]),
    "cases": ([case(GOLDEN), case(GOLDEN[:5])], [case(PORT), case(BROKEN[:5])]),
    "entries": (
        [case(GOLDEN[:4]), case(GOLDEN[4:])],
        [({"logits": PORT}, {"row_entries": "0x4,1x5"})],
    ),
}


def without_labels(result):
    text = json.dumps(result.report)
    for role in {"golden", "port"} & result.report.keys():
        text = text.replace(json.dumps(result.report[role])[1:-1], role)
    return json.loads(text)


@pytest.mark.parametrize("check", [logitcheck.compare, logitcheck.diagnose])
@pytest.mark.parametrize("name", PAIRS)
def test_memory_and_files_give_equal_reports(name, check, monkeypatch):
    paths = ("g.safetensors", "p.safetensors")
    for path, cases in zip(paths, PAIRS[name], strict=True):
        logitcheck.save_cases(path, cases)
    check = functools.partial(check, accept_lower_bound=True)
    expected = without_labels(check(*paths))
    golden, port = map(logitcheck.load_cases, paths)
    monkeypatch.setattr(tempfile, "tempdir", "absent")
    assert without_labels(check(golden, port)) == expected
    assert without_labels(check(paths[0], port[0] if len(port) == 1 else port)) == expected


@pytest.mark.parametrize("check", [logitcheck.compare, logitcheck.diagnose])
def test_a_noise_floor_in_memory_sets_the_gates(check):
    floor = GOLDEN + (PORT - GOLDEN) / 100
    assert check(GOLDEN, PORT, noise_floor={"logits": PORT})
    assert not check(GOLDEN, PORT, noise_floor={"logits": floor})


def test_a_model_s_output_is_read_in_place():
    padded = torch.nn.functional.pad(torch.tensor(PORT), (0, 12))[:, :500]
    output = {"logits": padded, "past_key_values": object(), "hidden_states": (padded, padded)}
    assert _sides.describe_logits(output, None, _sides.Keeper()).data == padded.data_ptr()
    assert_contract(logitcheck.compare(GOLDEN, output).kl, reference_kl(GOLDEN, PORT))
    assert logitcheck.diagnose(GOLDEN, {"logits": GOLDEN, "past_key_values": object()})


def test_flat_tokens_and_a_mask_serve_a_batch():
    golden, port = np.stack([GOLDEN] * 2), np.stack([BROKEN] * 2)
    dump = {"logits": golden, "input_ids": np.tile(TOKENS, 2).tolist()}
    assert not logitcheck.compare(dump, port)
    assert logitcheck.compare(dump, port, mask_ids=[4])
    assert logitcheck.compare(dump, port, attention_mask=np.tile(TOKENS != 4, 2))


def test_other_arrays_never_stand_in_for_missing_logits():
    dump = {"pixel_values": GOLDEN, "block": PORT}
    with pytest.raises(logitcheck.Error, match="logits"):
        logitcheck.compare(dump, dump)


def test_diagnose_gates_as_compare_does():
    assert not logitcheck.diagnose(GOLDEN, BROKEN)
    assert logitcheck.diagnose(GOLDEN, BROKEN, tokens=TOKENS, mask_ids=[4], device="cpu")
    assert logitcheck.diagnose(GOLDEN, BROKEN, token_size=3, max_kl_div=0.1)
    logits = logitcheck.diagnose(GOLDEN, PORT, max_kl_div=1e-9).logits
    gc.collect()
    assert not logits
    assert_contract(logits.kl, reference_kl(GOLDEN, PORT))
    with pytest.raises(logitcheck.Error, match="absent"):
        logitcheck.diagnose(GOLDEN, PORT, tokenizer="absent.json")
    with pytest.raises(TypeError, match="max_kl"):
        logitcheck.diagnose(GOLDEN, PORT, max_kl=1)


def test_the_registry_has_the_causes_that_the_command_names():
    logitcheck.save("g.npy", GOLDEN)
    logitcheck.save("p.npy", 1.5 * GOLDEN)
    known = {cause.id: cause for cause in logitcheck.causes()}
    named = report("diagnose", "g.npy", "p.npy")["causes"]
    assert named and all(cause["id"] in known for cause in named)
    manual = Path(ROOT, "docs/reference/causes.md").read_text()
    assert all(f"`{cause.id}`" in manual and cause.stage for cause in known.values())


def test_one_buffer_on_both_sides_warns():
    assert "same array" in logitcheck.compare(GOLDEN, GOLDEN[:]).warnings[0]
    assert not logitcheck.compare(GOLDEN, GOLDEN.copy()).warnings
