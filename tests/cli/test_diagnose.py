"""`logitcheck diagnose` on a small NumPy model with one thing changed."""

import os
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from command import refusal, report, run
from logits import log_softmax, record, save_lines
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16
START, END, PAD = 151652, 151653, 151655
TOKENS = np.array([1, 7, START, *[PAD] * 12, END, *range(100, 132)])
WIDTH, VOCAB, PREFILL = 192, 3000, 40
SIDES = ("golden.safetensors", "port.safetensors")


def positions():
    ids = np.tile(np.arange(len(TOKENS)), (3, 1))
    ids[:, 3:15] = 3 + np.indices((1, 3, 4)).reshape(3, -1)
    ids[:, 15:] -= 12 - 4
    return ids


def forward(dtype=np.float32, eps=1e-6, deepstack=1, **edits):
    """Each keyword edits the tensor of its name before later ones use it."""
    random, dump = np.random.default_rng(0), {}

    def weight(*shape, scale=1.0):
        return (scale * random.standard_normal(shape)).astype(BF16).astype(np.float32)

    def keep(name, values):
        dump[name] = edits.get(name, lambda x: x)(values).astype(dtype)
        return dump[name].astype(np.float32)

    def norm(x):
        return (1 + weight(WIDTH, scale=0.1)) * x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)

    x = keep("embed", weight(len(TOKENS), WIDTH, scale=0.03))
    feature = keep("deepstack", weight(12, WIDTH, scale=0.05))
    for layer in range(2):
        hidden = np.tanh(keep(f"norm{layer}", norm(x)) @ weight(WIDTH, WIDTH, scale=0.07))
        x = keep(
            f"layer{layer}", x + keep(f"mlp{layer}", hidden @ weight(WIDTH, WIDTH, scale=0.003))
        )
        x[3:15] += deepstack * feature * (layer == 0)
    order = ",".join(dump)
    keep("logits", norm(x) @ weight(WIDTH, VOCAB, scale=0.35))
    inputs = {
        "tokens": TOKENS,
        "position_ids": positions(),
        "image_grid_thw": np.array([[1, 6, 8]]),
    }
    dump |= {name: edits.get(name, lambda x: x)(value.copy()) for name, value in inputs.items()}
    return dump, {"order": order, "prefill_rows": str(PREFILL)}


def write(path, dump, metadata, only=None):
    kept = {name: np.ascontiguousarray(v) for name, v in dump.items() if not only or name in only}
    save_file(kept, path, metadata)
    return path


def diagnose(*flags, only=None, **changes):
    write(SIDES[0], *forward(), only)
    write(SIDES[1], *forward(**changes), only)
    return report("diagnose", *SIDES, *flags)


def outcome(document):
    return document["stage"], [cause["id"] for cause in document["causes"]]


def changed(where, change):
    def edit(values):
        values[where] = change(values[where])
        return values

    return edit


def noise(size):
    return lambda x: x + size * np.random.default_rng(1).standard_normal(x.shape)


@pytest.mark.parametrize("only", [None, ["logits"]])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
@pytest.mark.parametrize(
    "edit",
    [
        lambda x: x,
        log_softmax,
        lambda x: x + np.arange(len(x))[:, None],
        lambda x: np.pad(x, [(0, 0), (0, 9)], constant_values=-np.inf),
    ],
)
def test_noise_is_no_fault(only, dtype, edit):
    got = diagnose(only=only, dtype=dtype, logits=lambda x: edit(x).astype(np.float32))
    assert outcome(got) == (None, [])
    assert ("activations" in got["untested"]) == bool(only)


FAULTS = [
    ("tokens", lambda t: np.r_[t[0], t], "bos-duplicated", 1),
    ("tokens", lambda t: t[1:], "bos-missing", 1),
    ("tokens", lambda t: np.delete(t, [4, 5]), "placeholder-count", 10),
    ("tokens", lambda t: np.delete(t, [2, 15]), "vision-markers-missing", None),
    ("tokens", changed(30, lambda t: t + 1), None, None),
    ("position_ids", lambda p: np.tile(np.arange(p.shape[1]), (3, 1)), "positions-1d", None),
    ("position_ids", lambda p: p[[0, 2, 1]], "positions-hw-swapped", None),
    ("position_ids", lambda p: p + 1, "positions-offset", 1),
    ("position_ids", changed(np.s_[:, 15:], lambda p: p + 8), "positions-after-image", 8),
    ("position_ids", changed(np.s_[:, PREFILL:], lambda p: p + 8), "positions-decode-delta", -8),
    ("position_ids", changed(np.s_[1, 20], lambda p: p + 1), None, None),
    ("embed", lambda x: x * WIDTH**0.5, "scale", WIDTH**0.5),
    ("mlp0", lambda x: x + 0.02 * np.sign(np.sin(np.arange(WIDTH) + 1)), "offset", 0.02),
    ("norm1", lambda x: x * (2 + np.sin(np.arange(WIDTH))), "channel-scale", None),
    ("mlp1", lambda x: x[:, ::-1], None, None),
    ("mlp1", changed(33, np.negative), None, None),
    ("layer0", changed(np.s_[5, 5], lambda x: np.nan), "non-finite", None),
    ("logits", lambda x: np.roll(x, 1, 0), "rows-off-by-one", 1),
    ("logits", lambda x: x / 1.05, "logit-scale", 1.05),
    ("logits", lambda x: 50 * np.tanh(x / 50), "softcap", 50),
    ("logits", changed(4, lambda x: np.nan), "nan-image-row", 4),
    ("logits", changed(20, lambda x: np.nan), "nan-text-row", 20),
    ("logits", lambda x: np.pad(x - 40, [(0, 0), (0, 64)]), "padded-vocabulary", 1),
    ("logits", lambda x: x[:, :2000], "vocabulary-cut", None),
    ("logits", noise(2), None, None),
]


@pytest.mark.parametrize("dtype", [np.float32, BF16])
@pytest.mark.parametrize(("name", "edit", "cause", "value"), FAULTS)
def test_a_fault_gets_its_stage_and_no_other_cause(dtype, name, edit, cause, value):
    got = diagnose(dtype=dtype, **{name: edit})
    assert outcome(got) == (name.replace("position_ids", "positions"), [cause] if cause else [])
    if value:
        assert got["causes"][0]["value"] == pytest.approx(value, rel=0.03)
    assert bool(got["candidates"]) == (not cause)


@pytest.mark.parametrize("dtype", [np.float32, BF16])
def test_faults_between_and_inside_modules(dtype):
    assert outcome(diagnose(dtype=dtype, deepstack=0)) == ("norm1", ["deepstack-dropped"])
    assert outcome(diagnose(dtype=dtype, deepstack=2)) == ("norm1", ["deepstack-doubled"])
    for eps in (1e-5, 0):
        got = diagnose(dtype=dtype, eps=eps)
        assert outcome(got) == ("norm0", ["norm-eps"])
        assert got["causes"][0]["value"] == pytest.approx(eps - 1e-6, rel=0.2)


@pytest.mark.parametrize(("eps", "causes"), [(1e-6, []), (1e-3, ["norm-eps"])])
def test_noise_in_one_huge_channel_is_no_other_epsilon(eps, causes):
    random = np.random.default_rng(0)
    residual = random.normal(size=(128, WIDTH))
    residual[:, 0] = 20
    noisy = residual * (1 + random.normal(0, 1e-5, residual.shape))
    noisy[:, 0] *= 1.0001
    logits = random.normal(size=(128, VOCAB))
    for path, x, own in zip(SIDES, (residual, noisy), (1e-6, eps), strict=True):
        normed = x / np.sqrt((x * x).mean(1, keepdims=True) + own)
        arrays = {"layer0": x, "norm1": normed, "logits": logits}
        save_file(
            {k: v.astype(np.float32) for k, v in arrays.items()}, path, {"order": "layer0,norm1"}
        )
    got = report("diagnose", *SIDES, "--precision", "float16")
    assert [cause["id"] for cause in got["causes"]] == causes and got["passed"] == (not causes)


def test_float16_overflow():
    def huge(x):
        return x * 1e7

    write(SIDES[0], *forward(mlp0=huge))
    with np.errstate(all="ignore"):
        write(SIDES[1], *forward(np.float16, mlp0=huge))
    assert outcome(report("diagnose", *SIDES)) == ("mlp0", ["overflow"])


@pytest.mark.parametrize(
    ("edit", "pattern"),
    [
        (changed(np.s_[3:], noise(1)), "starts-at-image"),
        (changed(np.s_[PREFILL:], noise(1)), "starts-at-decode"),
        (lambda x: noise(np.arange(1, len(x) + 1)[:, None] / 40)(x), "grows-with-position"),
    ],
)
def test_logits_alone_give_the_pattern_and_what_to_dump(edit, pattern):
    got = diagnose(only=["tokens", "logits"], logits=edit)
    assert (*outcome(got), got["pattern"]) == ("logits", [], pattern)
    assert got["untested"] == ["pixels", "positions", "activations"] and got["dump_next"]


def test_a_wrong_reference_is_named():
    write(SIDES[0], *forward(position_ids=changed(np.s_[0, 3:15], lambda p: 2 * p)))
    write(SIDES[1], *forward())
    assert outcome(report("diagnose", *SIDES)) == ("positions", ["reference-positions"])


def test_a_measured_floor_finds_what_the_built_in_one_allows():
    floor = ("--noise-floor", write("floor.safetensors", *forward(BF16)))
    slight = {"dtype": BF16, "mlp0": lambda x: x * noise(0.012)(np.ones_like(x))}
    assert diagnose(*floor, dtype=BF16)["passed"] and report("compare", *SIDES, *floor)["passed"]
    assert diagnose(**slight)["passed"]
    assert diagnose(*floor, **slight)["stage"] == "mlp0"
    write(SIDES[1], *forward(BF16, logits=noise(0.1)))
    assert report("compare", *SIDES)["passed"] and not report("compare", *SIDES, *floor)["passed"]
    write("floor.safetensors", *forward(logits=np.negative))
    for command in ("compare", "diagnose"):
        assert "floor.safetensors" in refusal(command, *SIDES, *floor)


def test_rules_map_the_ports_names():
    write(SIDES[0], *forward())
    dump, _ = forward(mlp1=lambda x: 3 * x)
    write(SIDES[1], {name.replace("mlp", "ffn_"): values for name, values in dump.items()}, None)
    assert report("diagnose", *SIDES)["stage"] == "mlp1"
    Path("rules.yaml").write_text('rename: {"ffn_*": "mlp*"}')
    assert outcome(report("diagnose", *SIDES, "--rules", "rules.yaml")) == ("mlp1", ["scale"])


def test_equal_tokens_alone_are_no_pass():
    for path in SIDES:
        write(path, *forward(), only=["tokens"])
    assert "share no" in refusal("diagnose", *SIDES)


def test_a_failing_compare_prints_what_the_logits_show():
    diagnose(logits=lambda x: x / 0.5)
    text = run("compare", *SIDES).stdout
    assert "logit-scale" in text and "0.500" in text and "logitcheck diagnose" in text


def write_sides(golden, port):
    for path, dump in zip(SIDES, (golden, port), strict=True):
        write(path, dump, None)


def with_logits_as(dump, **tensors):
    return {name: values for name, values in dump.items() if name != "logits"} | tensors


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda x: x, (None, [])),
        (lambda x: x[:20], ("logits", [])),
        (lambda x: x[:, :20], ("logits", ["vocabulary-cut"])),
        (lambda x: np.pad(x - 40, [(0, 0), (0, 64)]), ("logits", ["padded-vocabulary"])),
    ],
)
def test_renamed_logits_are_judged_like_any_others(edit, expected):
    dump, _ = forward()
    write_sides(dump, with_logits_as(dump, output=edit(dump["logits"])))
    Path("rules.yaml").write_text('rename: {"output": "logits"}')
    assert outcome(report("diagnose", *SIDES, "--rules", "rules.yaml")) == expected


def test_top_tokens_can_fail_but_not_match():
    def listed(logits):
        ids = np.argsort(-logits)[:, :20]
        values = np.take_along_axis(log_softmax(logits), ids, -1)
        return {"top_ids": ids, "top_logprobs": values.astype(np.float32)}

    dump, _ = forward()
    write_sides(dump, with_logits_as(dump, **listed(dump["logits"][::-1])))
    assert outcome(report("diagnose", *SIDES, "--html", "page.html")) == ("logits", [])
    write_sides(dump, with_logits_as(dump, **listed(dump["logits"])))
    got = report("diagnose", *SIDES)
    assert got["passed"] and "logits" in got["untested"]


def test_nothing_to_compare_is_no_pass():
    dump, _ = forward()
    write_sides(dump, dump | {"logits": dump["logits"][:0]})
    assert refusal("diagnose", *SIDES)
    write_sides(with_logits_as(dump, attention_mask=0 * TOKENS), dump)
    assert "every token as padding" in refusal("diagnose", *SIDES)


def test_a_port_with_the_last_row_only():
    got = diagnose(logits=lambda x: x[-1:])
    assert outcome(got) == ("logits", []) and "only some rows" in got["candidates"][0]


def test_zeros_are_no_scale():
    assert outcome(diagnose(mlp0=lambda x: 0 * x)) == ("mlp0", ["all-zero"])


def test_a_batch_does_not_hide_one_prompt():
    values = np.stack([forward()[0]["mlp0"]] * 3)
    golden = {"tokens": np.stack([TOKENS] * 3), "mlp0": values.copy()}
    write_sides(golden, golden | {"mlp0": values.astype(BF16)})
    assert report("diagnose", *SIDES)["passed"]
    values[2] = noise(0.3 * values.std())(values[2])
    write_sides(golden, golden | {"mlp0": values.astype(BF16)})
    assert outcome(report("diagnose", *SIDES)) == ("mlp0", [])


def test_other_padding_is_lined_up():
    dump, _ = forward()
    golden = {name: dump[name] for name in ("tokens", "mlp0", "logits")}
    golden["attention_mask"] = 1 * (np.arange(len(TOKENS)) >= 2)
    write_sides(golden, golden | {"attention_mask": np.ones_like(TOKENS)})
    assert "masks differ" in str(report("diagnose", *SIDES)["warnings"])
    write_sides(golden, {name: np.roll(values, -2, 0) for name, values in golden.items()})
    got = report("diagnose", *SIDES)
    assert got["passed"] and [step["name"] for step in got["steps"]] == ["mlp0", "logits"]


def test_a_pipe_is_read_once():
    expected = diagnose(logits=lambda x: x / 2)
    os.mkfifo("pipe")
    content = Path(SIDES[1]).read_bytes()
    threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
    assert report("diagnose", SIDES[0], "pipe", "--html", "page.html") == expected


def test_the_ports_mask_excuses_no_row():
    values = forward()[0]["mlp0"]
    is_kept = np.arange(len(TOKENS)) < 20
    port = {"tokens": TOKENS, "attention_mask": 1 * is_kept, "mlp0": values * is_kept[:, None]}
    write_sides({"mlp0": values}, port)
    assert report("diagnose", *SIDES)["stage"] == "mlp0"
    write_sides({"mlp0": values, "attention_mask": 1 * is_kept}, port)
    assert report("diagnose", *SIDES)["passed"]


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("rope_delta", [-8], [0]),
        ("image_grid_thw", [[1, 6, 8]], [[1, 8, 6]]),
        ("image_position_ids", [[[0, 0], [1, 0]]], [[[0, 0], [0, 1]]]),
    ],
)
def test_what_the_positions_come_from_is_compared(name, right, wrong):
    dump = {"tokens": TOKENS, "mlp0": forward()[0]["mlp0"], name: np.array(right)}
    write_sides(dump, dump | {name: np.float32(right)[None]})
    assert report("diagnose", *SIDES)["passed"]
    write_sides(dump, dump | {name: np.array(wrong)})
    got = report("diagnose", *SIDES)
    assert got["stage"] == "positions" and name in got["finding"]


def test_no_floor_lets_an_unrelated_tensor_pass():
    values = np.random.default_rng(0).standard_normal((48, 64)).astype(np.float32)
    write_sides({"mlp0": values}, {"mlp0": values.astype(ml_dtypes.float8_e5m2)})
    assert report("diagnose", *SIDES)["passed"]
    write_sides({"mlp0": values}, {"mlp0": values[::-1].astype(ml_dtypes.float8_e5m2)})
    assert report("diagnose", *SIDES)["stage"] == "mlp0"
    errors = [0.05, 0.15, 0.45, 1.5]
    write_sides(
        {f"layer{i}": values for i in range(4)},
        {f"layer{i}": noise(size)(values).astype(BF16) for i, size in enumerate(errors)},
    )
    assert not report("diagnose", *SIDES)["passed"]


def test_empty_pixels_are_no_pass():
    dump = {"tokens": TOKENS, "pixel_values": np.zeros((0, 1536), np.float32)}
    write_sides(dump, dump)
    assert "share no" in refusal("diagnose", *SIDES)


def test_what_compare_leaves_out_is_reported():
    case = record(forward()[0]["logits"][:2, :20])
    files = save_lines("g.jsonl", case), save_lines("p.jsonl", case, case)
    assert "the rest were ignored" in str(report("diagnose", *files)["warnings"])


def test_a_record_answers_for_its_own_batch():
    logits = forward()[0]["logits"][:4, :20].reshape(2, 2, 20)
    save_lines("g.jsonl", *3 * [record(logits)])
    save_lines("p.jsonl", record(logits), record(logits[..., :10]), record(logits))
    got = report("diagnose", "g.jsonl", "p.jsonl")
    assert (got["case"], *outcome(got)) == (1, "logits", ["vocabulary-cut"])


def padded(dump, before, after, seed):
    noise = np.random.default_rng(seed).standard_normal((before + after, VOCAB), np.float32)
    return {
        "logits": np.concatenate([noise[:before], dump["logits"], noise[before:]]),
        "attention_mask": np.repeat([0, 1, 0], [before, len(TOKENS), after]),
    }


@pytest.mark.parametrize("golden_padding", [(0, 0), (3, 0), (0, 3)])
def test_padding_is_known_by_the_masks_alone(golden_padding):
    dump, _ = forward()
    save_file(padded(dump, *golden_padding, seed=1), SIDES[0])
    port = padded(dump, 3, 0, seed=2)
    save_file(port, SIDES[1])
    assert report("diagnose", *SIDES)["passed"]
    port["logits"][-1] *= -1
    save_file(port, SIDES[1])
    assert not report("diagnose", *SIDES)["passed"]


def test_a_first_case_without_logits_does_not_hide_the_others():
    dump, _ = forward()
    inputs = {"tokens": dump["tokens"], "position_ids": dump["position_ids"]}
    both = {f"case{i}/{name}": array for i in (0, 1) for name, array in inputs.items()}
    cases = {"logitcheck_cases": "2"}
    save_file(both | {f"case{i}/logits": dump["logits"] for i in (0, 1)}, SIDES[0], cases)
    save_file(both | {"case1/logits": -dump["logits"][:-1]}, SIDES[1], cases)
    assert "logits" in refusal("diagnose", *SIDES)


def test_another_number_of_image_grids_is_blamed():
    save_file(forward()[0], SIDES[0])
    save_file(forward(image_grid_thw=lambda _: np.array([[1, 6, 4]] * 2))[0], SIDES[1])
    assert not report("diagnose", *SIDES)["passed"]
