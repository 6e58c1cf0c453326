"""Gates, masks and alignment: nothing passes by accident."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report
from logits import QWEN_PROMPT, assert_contract, make_pair, record, reference_kl, save, save_lines


def failures(document):
    return "\n".join(line for case in document["cases"] for line in case["failures"])


def test_the_default_gate_applies_only_alone():
    golden, _ = make_pair()
    files = save("g.st", golden), save("p.st", 2 * golden)
    assert "not below 0.1" in failures(report("compare", *files))
    assert report("compare", *files, "--atol", 100)["passed"]
    assert report("compare", *files, "--max-mean-kl", 100)["passed"]
    assert not report("compare", *files, "--atol", 100, "--max_kl_div=0.1")["passed"]


def test_gates_are_strict():
    files = [save(name, logits) for name, logits in zip("gp", make_pair(), strict=True)]
    kl = report("compare", *files)["cases"][0]["kl"]
    for flag, value in ("--max-kl-div", kl["max"]), ("--max-mean-kl", kl["mean"]):
        assert not report("compare", *files, flag, repr(value))["passed"]
        assert report("compare", *files, flag, repr(value * 1.001))["passed"]


def test_each_source_of_the_mask():
    golden, port = make_pair()
    port[3] = port[3, ::-1]
    other = np.array([1, 2, 7, 8, 8, 8, 9, 3, 4])
    Path("model").mkdir()
    ids = {"boi_token_index": 7, "eoi_token_index": 9, "image_token_index": 8}
    Path("model/config.json").write_text(json.dumps(ids))
    save("p.st", port)
    for source, tokens, metadata, flags in [
        ("tokens", QWEN_PROMPT, None, []),
        ("model", QWEN_PROMPT, None, ["--model", "Qwen3-VL"]),
        ("model", other, None, ["--model", "model"]),
        ("metadata", other, {"vision_token_ids": "7,9,8,10"}, []),
        ("mask-ids", other, {"vision_token_ids": "1,2,3,4"}, ["--mask-ids", "7,8,9"]),
    ]:
        save("g.st", golden, metadata, input_ids=tokens)
        [case] = report("compare", "g.st", "p.st", *flags)["cases"]
        assert (case["passed"], case["mask"]["source"], case["compared_rows"]) == (True, source, 4)
        assert [segment["rows"] for segment in case["segments"].values()] == [2, 5, 2]
    assert not report("compare", "g.st", "p.st", "--no-mask")["passed"]
    assert not report("compare", "g.st", "p.st", "--mask-ids=7,8,9", "--atol=1")["passed"]
    [case] = report("compare", "g.st", "p.st", "--mask-ids=7,8,9", "--skip-masked")["cases"]
    assert case["unread_rows"] == 5


def test_a_lone_qwen_id_is_a_word():
    golden, port = make_pair(rows=3)
    save("g.st", golden, tokens=[5, 151655, 6])
    assert report("compare", "g.st", save("p.st", port))["cases"][0]["masked_rows"] == 0


@pytest.mark.parametrize("gate", [[], ["--atol=1e30"], ["--clip-logits-epsilon=1e-6"]])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "+inf")])
@pytest.mark.parametrize("side", ["golden", "port"])
def test_non_finite_values_fail_even_when_masked(side, value, name, gate):
    pair = dict(zip(["golden", "port"], make_pair(), strict=True))
    pair[side][4, 77] = value
    files = [save(path, logits, tokens=QWEN_PROMPT) for path, logits in pair.items()]
    document = report("compare", *files, *gate)
    assert f"the {side} has {name} at row 4, column 77" in failures(document)


def test_suppressed_columns():
    golden, port = make_pair()
    golden[:, 5], port[:, 5] = -np.inf, -1e4
    assert report("compare", save("g", golden), save("p", port), "--atol=0.1")["passed"]
    port[2, 6] = -np.inf
    document = report("compare", "g", save("p", port))
    assert document["cases"][0]["kl"]["max"] == "inf"
    assert "-inf at row 2, column 6" in failures(document)
    golden[1] = port[1] = -1e9
    assert "every token in row 1" in failures(report("compare", save("g", golden), save("p", port)))


def test_a_cut_vocabulary():
    golden, port = make_pair()
    golden[:, 490:] = -30
    document = report("compare", save("g", golden), save("p", port[:, :490]))
    assert document["passed"]
    assert "cut from 500 to 490" in document["warnings"][0]
    golden[3, 495] = 5
    document = report("compare", save("g", golden), "p")
    weights = np.exp(golden[3].astype(np.float64))
    cut = document["cases"][0]["golden"]["cut_mass"]
    assert cut == pytest.approx(weights[490:].sum() / weights.sum(), rel=1e-4)
    assert "probability mass in row 3" in failures(document)
    port[0, 499] = np.nan
    document = report("compare", save("g", golden[:, :490]), save("p", port))
    assert "NaN at row 0, column 499" in failures(document)


def test_tokens_rows_and_cases_must_all_be_there():
    golden, port = make_pair(rows=4)
    tokens = [1, 2, 3, 4]
    save_lines("g.jsonl", record(golden, tokens=tokens), record(golden, tokens=tokens))
    good = record(port, tokens=tokens)
    for lines, reason in [
        ([good], "missing case"),
        ([good, record(port, tokens=[1, 2, 9, 4])], "position 2: the golden has 3, the port 9"),
        ([good, record(port, tokens=[1, 2, 3])], "position 3"),
        ([good, record(port[:3], tokens=[1, 2, 3])], "too few rows"),
        ([good, record(port[-1], tokens=tokens)], "too few rows"),
    ]:
        assert reason in failures(report("compare", "g.jsonl", save_lines("p.jsonl", *lines)))
    longer = record(np.vstack([port, np.full((2, 500), np.nan)]), tokens=[*tokens, 0, 0])
    document = report("compare", "g.jsonl", save_lines("p.jsonl", good, longer))
    assert document["passed"]
    assert document["warnings"] == ["case 1: the port has 2 extra rows, which were ignored"]


def test_padding_is_left_out_of_a_batch():
    golden, port = (side.reshape(2, 4, 500) for side in make_pair(rows=8))
    exact = reference_kl(golden, port)
    mask = np.array([[1, 1, 1, 1], [0, 0, 1, 1]])
    golden[1, :2] = port[1, :2] = np.nan
    save("g", golden, attention_mask=mask)
    padded_right = np.stack([port[0], np.roll(port[1], 2, axis=0)])
    for path in [
        save("in-place", port),
        save("right", padded_right, attention_mask=mask[:, ::-1]),
        save_lines("unpadded", record(port[0]), record(port[1, 2:])),
    ]:
        cases = report("compare", "g", path)["cases"]
        assert_contract([case["kl"]["per_token"] for case in cases], exact * mask)


def test_the_port_cannot_excuse_its_own_rows():
    golden, port = make_pair(rows=4)
    port[0] = port[0, ::-1]
    save("p", port, {"vision_token_ids": "1"}, attention_mask=[0, 1, 1, 1], tokens=[1, 2, 3, 4])
    assert not report("compare", save("g", golden), "p")["passed"]
    assert not report("compare", save("g", golden, attention_mask=[1, 1, 1, 1]), "p")["passed"]


def test_a_lone_row_is_the_last_position():
    golden, port = make_pair(rows=4)
    save("g", golden[-1], tokens=[1, 2, 3, 4])
    for path in save("whole", port), save("last", port[-1]):
        [case] = report("compare", "g", path)["cases"]
        assert_contract(case["kl"]["per_token"], reference_kl(golden, port)[-1:])


def test_the_row_range():
    golden, port = make_pair(rows=6)
    port[0] = port[5] = np.nan
    files = save("g", golden), save("p", port)
    [case] = report("compare", *files, "--skip_first_token", "--token_size", 5)["cases"]
    assert (case["passed"], case["compared_rows"], case["top_k"]["row"]) == (True, 4, 4)


def test_nothing_to_compare_is_no_pass():
    golden, port = make_pair(rows=2)
    files = save("g", golden, tokens=[7, 7]), save("p", port)
    for arguments in [
        (*files, "--mask-ids=7"),
        (*files, "--skip-first-token", "--token-size=1", "--atol=1"),
        (save("empty", golden[:0]), "p"),
        (save("padding", golden, attention_mask=[0, 0]), "p"),
        (save("narrow", golden[:, :1]), save("also-narrow", port[:, :1])),
    ]:
        assert "nothing to compare" in refusal("compare", *arguments)


def test_an_empty_case_does_not_hide_a_failing_one():
    golden = make_pair(rows=4)[0].reshape(2, 2, 500)
    save("g", golden, attention_mask=[[1, 1], [0, 0]])
    assert "case 1: nothing to compare" in refusal("compare", "g", save("p", golden))
    assert "not below" in failures(report("compare", "g", save("p", -golden)))


def test_the_last_generated_token_must_agree():
    golden, port = make_pair(rows=2)
    files = save("g", golden, tokens=[1, 2, 3]), save("p", port, tokens=[1, 2, 4])
    assert "position 2: the golden has 3, the port 4" in failures(report("compare", *files))


def test_a_mask_that_rests_on_the_port_is_pointed_out():
    golden, port = make_pair()
    document = report("compare", save("g", golden), save("p", port, tokens=QWEN_PROMPT))
    assert "the port's own" in document["warnings"][0]


def test_a_padded_port_cut_to_the_token_size():
    golden, port = make_pair(rows=8)
    save("g", golden, attention_mask=[0, 0, 1, 1, 1, 1, 1, 1])
    assert report("compare", "g", save("p", port[:5]), "--token-size=5")["passed"]


def test_the_ports_tokens_mask_only_rows_that_a_gated_row_follows():
    golden, port = make_pair()
    port[3:7] = port[3:7, ::-1]
    assert report("compare", save("g", golden), save("p", port, tokens=QWEN_PROMPT))["passed"]
    port[7:] = port[7:, ::-1]
    tokens = QWEN_PROMPT[:4] + 5 * QWEN_PROMPT[3:4]
    save("p", port, tokens=tokens)
    assert "not below" in failures(report("compare", "g", "p"))
    assert "not below" in failures(report("compare", "g", "p", "--skip-masked"))
    assert "no gated row" in refusal("compare", "g", "p", "--tokens", ",".join(map(str, tokens)))


def test_padding_may_not_hold_most_of_the_ports_probability():
    golden, port = make_pair()
    save("g", golden)
    assert report("compare", "g", save("p", np.pad(port, [(0, 0), (0, 64)])))["passed"]
    port[4] -= 10
    document = report("compare", "g", save("p", np.pad(port, [(0, 0), (0, 64)])))
    mass = 64 / (64 + np.exp(port[4].astype(np.float64)).sum())
    assert document["cases"][0]["port"]["cut_mass"] == pytest.approx(mass, rel=1e-4)
    assert "64 extra columns" in failures(document)


def test_a_port_that_is_its_own_noise_floor_is_pointed_out():
    golden, port = make_pair()
    files = save("g", golden), save("p", port)
    for command in "compare", "diagnose":
        assert "same file" in str(report(command, *files, "--noise-floor", "./p")["warnings"])
