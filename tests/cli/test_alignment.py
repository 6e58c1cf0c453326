"""Any two dumps of one run line up, in logits and activations alike, and hide no fault."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest
from command import report, run
from safetensors.numpy import save, save_file

WIDTH, VOCAB, IMAGE, PAD = 64, 400, 390, 3
PROMPTS = [np.array([1, 7, *[IMAGE] * 4, *range(20, 34)]), np.arange(100, 113)]
LONGEST = len(PROMPTS[0])
ORDER = "embed,mix0,layer0,mix1,layer1"
METADATA = {"order": ORDER, "vision_token_ids": str(IMAGE)}
SIDES = ("golden.safetensors", "port.safetensors")

both_commands = pytest.mark.parametrize("command", ["compare", "diagnose"])
with_and_without_fault = pytest.mark.parametrize("is_faulty", [False, True])


def forward(tokens, is_faulty=False):
    """A causal model. The fault is in the last token's `mix1`, which one lost row would hide."""
    random = np.random.default_rng(0)
    x = random.standard_normal((VOCAB, WIDTH))[tokens]
    x = x + random.standard_normal((64, WIDTH))[: len(tokens)]
    dump = {"embed": x}
    for layer in range(2):
        past = np.cumsum(x, 0) / np.arange(1, len(x) + 1)[:, None]
        mix = np.tanh((x + past) @ random.standard_normal((WIDTH, WIDTH)) / 8)
        if is_faulty and layer == 1:
            mix[-1] = 2 * mix[-1, ::-1]
        x = x + mix
        dump |= {f"mix{layer}": mix, f"layer{layer}": x}
    dump["logits"] = x @ random.standard_normal((WIDTH, VOCAB)) / 5
    return {name: values.astype(np.float32) for name, values in dump.items()} | {"tokens": tokens}


def padded(dump, side, length=LONGEST, has_mask=True):
    """Padding rows hold noise that no other dump shares."""
    count = len(dump["tokens"])
    random = np.random.default_rng([length, count, side == "left", has_mask])
    real = np.s_[length - count :] if side == "left" else np.s_[:count]
    result = {}
    for name, values in dump.items():
        shape = (length, *values.shape[1:])
        filling = np.full(shape, PAD) if name == "tokens" else 9 * random.standard_normal(shape)
        result[name] = filling.astype(values.dtype)
        result[name][real] = values
    if has_mask:
        result["attention_mask"] = np.zeros(length, np.int64)
        result["attention_mask"][real] = 1
    return result


def write(path, dump, **metadata):
    arrays = {name: np.ascontiguousarray(values) for name, values in dump.items()}
    save_file(arrays, path, METADATA | metadata)
    return path


def write_prompts(path, layout, is_faulty=False):
    """Both prompts, with the fault in the shorter one."""
    dumps = [forward(PROMPTS[0]), forward(PROMPTS[1], is_faulty)]
    if layout == "singles":
        cases = {f"case{i}/{name}": x for i, dump in enumerate(dumps) for name, x in dump.items()}
        metadata = {f"case{i}/{key}": text for i in (0, 1) for key, text in METADATA.items()}
        return save_file(cases, path, metadata | {"logitcheck_cases": "2"})
    if layout == "packed":
        packed = {name: np.concatenate([dump[name] for dump in dumps]) for name in dumps[0]}
        return write(path, packed, row_entries=f"0x{LONGEST},1x{len(PROMPTS[1])}")
    length = LONGEST + 4 * layout.endswith("wide")
    dumps = [padded(dump, layout.split("-")[0], length) for dump in dumps]
    batch = {name: np.stack([dump[name] for dump in dumps]) for name in dumps[0]}
    if not layout.endswith("decoded"):
        return write(path, batch)
    calls = [np.s_[:, :-2], np.s_[:, -2:-1], np.s_[:, -1:]]
    flat = {
        name: np.concatenate([x[call].reshape(-1, *x.shape[2:]) for call in calls])
        for name, x in batch.items()
    }
    runs = f"0x{length - 2},1x{length - 2},0x1,1x1,0x1,1x1"
    return write(path, flat, row_entries=runs, prefill_rows=str(2 * length - 4))


def check(command, is_faulty, *flags, stage="mix1"):
    got = report(command, *SIDES, *flags)
    assert got["passed"] is not is_faulty, got
    if command == "diagnose":
        assert got["stage"] == (stage if is_faulty else None), got
        assert "activations" not in got["untested"]
        assert not any("was not compared" in warning for warning in got["warnings"])
    return got


def warnings_of(document):
    cases = document.get("cases", [])
    return " ".join(document["warnings"] + [w for case in cases for w in case.get("warnings", [])])


LAYOUTS = ["singles", "packed", "left", "right", "left-wide", "right-wide", "left-decoded"]


@both_commands
@pytest.mark.parametrize("port", LAYOUTS)
@pytest.mark.parametrize("golden", LAYOUTS)
def test_any_two_layouts_of_a_batch_line_up(command, golden, port):
    write_prompts(SIDES[0], golden)
    for is_faulty in (False, True):
        write_prompts(SIDES[1], port, is_faulty)
        check(command, is_faulty)


@both_commands
@with_and_without_fault
@pytest.mark.parametrize("port", [None, ("left", 24), ("right", 24), ("left", 32), ("right", 32)])
@pytest.mark.parametrize("golden", [None, ("left", 24), ("right", 24)])
def test_one_prompt_may_be_padded_on_either_side(command, is_faulty, golden, port):
    for path, padding, fault in zip(SIDES, (golden, port), (False, is_faulty), strict=True):
        dump = forward(PROMPTS[0], fault)
        write(path, padded(dump, *padding) if padding else dump)
    check(command, is_faulty)


@both_commands
@with_and_without_fault
@pytest.mark.parametrize("tokens", ["padded", "real", "absent"])
@pytest.mark.parametrize("golden", [None, ("left", 24), ("right", 24)])
def test_unmarked_rows_after_the_real_ones_get_a_warning(command, is_faulty, tokens, golden):
    dump = forward(PROMPTS[0])
    write(SIDES[0], padded(dump, *golden) if golden else dump)
    port = padded(forward(PROMPTS[0], is_faulty), "right", 32, has_mask=False)
    if tokens == "real":
        port["tokens"] = PROMPTS[0]
    if tokens == "absent":
        if golden and golden[0] == "left":
            port["attention_mask"] = (np.arange(32) < LONGEST).astype(np.int64)
        del port["tokens"]
    write(SIDES[1], port)
    got = check(command, is_faulty)
    assert golden or "extra rows" in warnings_of(got)


def rows_of(dump, rows, keeps_tokens=False):
    return {name: x if keeps_tokens and name == "tokens" else x[rows] for name, x in dump.items()}


@both_commands
@with_and_without_fault
@pytest.mark.parametrize("tokens", ["all", "own", "absent"])
@pytest.mark.parametrize("first", [1, 4, 10, LONGEST - 1])
@pytest.mark.parametrize("is_golden_padded", [False, True])
def test_a_port_may_say_where_it_starts(command, is_faulty, tokens, first, is_golden_padded):
    golden = forward(PROMPTS[0])
    write(SIDES[0], padded(golden, "left", 24) if is_golden_padded else golden)
    port = rows_of(forward(PROMPTS[0], is_faulty), np.s_[first:], tokens == "all")
    if tokens == "absent":
        del port["tokens"]
    write(SIDES[1], port, first_row=str(first))
    assert f"starts at position {first}" in warnings_of(check(command, is_faulty))


@both_commands
@pytest.mark.parametrize("claimed", [0, 9, 11, LONGEST, 1000])
def test_a_wrong_start_is_no_pass(command, claimed):
    write(SIDES[0], forward(PROMPTS[0]))
    port = rows_of(forward(PROMPTS[0]), np.s_[10:])
    del port["tokens"]
    write(SIDES[1], port, first_row=str(claimed))
    assert not report(command, *SIDES)["passed"]


@both_commands
def test_a_late_port_with_another_token_is_no_pass(command):
    write(SIDES[0], forward(PROMPTS[0]))
    port = rows_of(forward(PROMPTS[0]), np.s_[10:])
    write(SIDES[1], port | {"tokens": np.r_[5, PROMPTS[0][11:]]}, first_row="10")
    got = report(command, *SIDES)
    assert not got["passed"]
    assert command == "compare" or got["stage"] == "tokens"


@both_commands
@pytest.mark.parametrize("keeps_tokens", [False, True])
@pytest.mark.parametrize("first", [0, 8])
def test_a_short_port_passes_only_with_token_size(command, keeps_tokens, first):
    write(SIDES[0], forward(PROMPTS[0]), prefill_rows="15")
    starts = {"first_row": str(first), "prefill_rows": "15"}
    write(SIDES[1], rows_of(forward(PROMPTS[0]), np.s_[first:15], keeps_tokens), **starts)
    got = report(command, *SIDES)
    assert not got["passed"]
    assert "--token-size" in str(got)
    assert not report(command, *SIDES, "--token-size", 16)["passed"]
    check(command, False, "--token-size", 15)
    write(SIDES[1], rows_of(forward(PROMPTS[0][:15], True), np.s_[first:]), **starts)
    check(command, True, "--token-size", 15)


@pytest.mark.parametrize("tokens", ["all", "own", "absent"])
@pytest.mark.parametrize("is_golden_padded", [False, True])
def test_short_activations_without_logits_are_no_pass(tokens, is_golden_padded):
    golden = forward(PROMPTS[0])
    write(SIDES[0], padded(golden, "left", 24) if is_golden_padded else golden)
    port = rows_of(golden, np.s_[:15], tokens == "all")
    dropped = ["logits", "tokens"] if tokens == "absent" else ["logits"]
    write(SIDES[1], {name: x for name, x in port.items() if name not in dropped})
    assert run("diagnose", *SIDES).returncode in (1, 2)


@with_and_without_fault
@pytest.mark.parametrize("tokens", ["all", "own", "absent"])
@pytest.mark.parametrize("first", [4, 15])
def test_activations_without_logits_may_start_late(is_faulty, tokens, first):
    write(SIDES[0], forward(PROMPTS[0]))
    port = rows_of(forward(PROMPTS[0], is_faulty), np.s_[first:], tokens == "all")
    dropped = ["logits", "tokens"] if tokens == "absent" else ["logits"]
    write(SIDES[1], {k: x for k, x in port.items() if k not in dropped}, first_row=str(first))
    check("diagnose", is_faulty)


@pytest.mark.parametrize("cut", [np.s_[..., :40], np.s_[..., :15, :]], ids=["width", "rows"])
@pytest.mark.parametrize("layout", ["plain", "padded", "batch"])
def test_a_layer_that_lacks_a_part_is_blamed(layout, cut):
    port = forward(PROMPTS[0])
    if layout == "batch":
        port = {name: np.stack([x, x]) for name, x in port.items()}
    write(SIDES[0], padded(port, "left", 24) if layout == "padded" else port)
    del port["logits"]
    write(SIDES[1], port | {"layer1": port["layer1"][cut]})
    assert report("diagnose", *SIDES)["stage"] == "layer1"


def test_an_appended_token_is_no_padding():
    write(SIDES[0], forward(PROMPTS[0]))
    write(SIDES[1], forward(np.r_[PROMPTS[0], 2]) | {"attention_mask": np.ones(LONGEST + 1, int)})
    assert report("diagnose", *SIDES)["stage"] == "tokens"


@both_commands
@with_and_without_fault
def test_a_padded_port_may_start_late(command, is_faulty):
    write(SIDES[0], forward(PROMPTS[0]))
    whole = padded(forward(PROMPTS[0], is_faulty), "left", 24)
    port = rows_of(whole, np.s_[12:], True) | {"attention_mask": whole["attention_mask"]}
    write(SIDES[1], port, first_row="12")
    check(command, is_faulty)


@both_commands
@pytest.mark.parametrize("size", [9, 10, 14])
def test_token_size_serves_a_short_port_beside_a_padded_golden(command, size):
    write(SIDES[0], padded(forward(PROMPTS[0]), "left", 24))
    write(SIDES[1], rows_of(forward(PROMPTS[0]), np.s_[:10]))
    check(command, False, "--token-size", size)


@both_commands
@with_and_without_fault
@pytest.mark.parametrize("rewritten", [0, VOCAB + 1])
def test_rewritten_placeholders_are_no_token_difference(command, is_faulty, rewritten):
    write(SIDES[0], padded(forward(PROMPTS[0]), "left", 24))
    tokens = np.where(PROMPTS[0] == IMAGE, rewritten, PROMPTS[0])
    write(SIDES[1], forward(PROMPTS[0], is_faulty) | {"tokens": tokens})
    check(command, is_faulty)


@both_commands
@pytest.mark.parametrize(("position", "token"), [(3, 5), (3, VOCAB + 2), (6, 0), (1, VOCAB + 1)])
def test_other_rewritten_tokens_are_a_difference(command, position, token):
    write(SIDES[0], forward(PROMPTS[0]))
    tokens = PROMPTS[0].copy()
    tokens[position] = token
    write(SIDES[1], forward(PROMPTS[0]) | {"tokens": tokens})
    got = report(command, *SIDES)
    assert not got["passed"]
    assert command == "compare" or got["stage"] == "tokens"


@both_commands
@pytest.mark.parametrize("golden", [None, ("left", 24), ("right", 24)])
@pytest.mark.parametrize("has_tokens", [False, True])
def test_a_ports_mask_cannot_hide_its_faulty_row(command, golden, has_tokens):
    dump = forward(PROMPTS[0])
    write(SIDES[0], padded(dump, *golden) if golden else dump)
    port = forward(PROMPTS[0], True) | {"attention_mask": np.r_[[1] * (LONGEST - 1), 0]}
    write(SIDES[1], {name: x for name, x in port.items() if has_tokens or name != "tokens"})
    assert not report(command, *SIDES)["passed"]


@both_commands
@pytest.mark.parametrize("golden", ["singles", "left", "left-decoded"])
def test_a_port_with_one_prompt_of_two_is_no_pass(command, golden):
    write_prompts(SIDES[0], golden)
    write(SIDES[1], forward(PROMPTS[0]))
    assert not report(command, *SIDES)["passed"]


@both_commands
def test_a_row_past_the_token_size_is_not_blamed_in_the_logits(command):
    write(SIDES[0], forward(PROMPTS[0]))
    write(SIDES[1], forward(PROMPTS[0]) | {"logits": forward(PROMPTS[0], True)["logits"]})
    check(command, True, stage="logits")
    check(command, False, "--token-size", LONGEST - 1)


@pytest.mark.parametrize(
    ("flags", "passes"),
    [
        (["--max-kl-div", 1], True),
        (["--max-kl-div", 1e-9], False),
        (["--max-mean-kl", 1], True),
        (["--max-mean-kl", 1e-9], False),
        (["--atol", 1], True),
        (["--atol", 1e-4], False),
        (["--atol", 1e-4, "--rtol", 1e6], True),
        (["--max-kl-div", 1, "--no-mask"], True),
        (["--max-kl-div", 1, "--skip-masked", "--top-k", 3], True),
        (["--max-kl-div", 1, "--clip-logits-epsilon", 1e-6], True),
    ],
    ids=str,
)
@pytest.mark.parametrize("fault", ["noise", "scale"])
def test_diagnose_gates_the_logits_as_compare_does(flags, passes, fault):
    golden = forward(PROMPTS[0])
    noise = 0.05 * np.random.default_rng(1).standard_normal(golden["logits"].shape, np.float32)
    error = noise if fault == "noise" else 0.03 * golden["logits"]
    write(SIDES[0], golden)
    write(SIDES[1], golden | {"logits": golden["logits"] + error})
    for command in ("compare", "diagnose"):
        check(command, not passes, *flags, stage="logits")


@both_commands
def test_the_first_row_may_be_skipped(command):
    dump = forward(PROMPTS[0])
    write(SIDES[0], dump)
    dump["logits"][0] *= -1
    write(SIDES[1], dump)
    check(command, True, stage="logits")
    check(command, False, "--skip-first-token")


def as_pipe(path):
    """Replaces a file with a pipe that gives its bytes once; a second open would never return."""
    content = Path(path).read_bytes()
    os.remove(path)
    os.mkfifo(path)
    threading.Thread(target=Path(path).write_bytes, args=[content], daemon=True).start()


@both_commands
@with_and_without_fault
def test_each_input_is_opened_once(command, is_faulty):
    write_prompts(SIDES[0], "left")
    write_prompts(SIDES[1], "singles", is_faulty)
    random = np.random.default_rng(2)
    dumps = [padded(forward(prompt), "right") for prompt in PROMPTS]
    floor = {name: np.stack([dump[name] for dump in dumps]) for name in dumps[0]}
    for name in [*ORDER.split(","), "logits"]:
        floor[name] += 1e-3 * random.standard_normal(floor[name].shape, np.float32)
    Path("floor.safetensors").write_bytes(save(floor))
    for path in (*SIDES, "floor.safetensors"):
        as_pipe(path)
    outputs = ["--html", "page.html", "--per-token", "rows.csv"]
    check(command, is_faulty, "--noise-floor", "floor.safetensors", *outputs)
    assert "</html>" in Path("page.html").read_text()
    assert len(Path("rows.csv").read_text().splitlines()) > sum(map(len, PROMPTS))
