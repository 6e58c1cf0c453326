"""Every check warns of the same data twice, an inverted mask and transposed logits."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from command import report, run
from images import write_image
from PIL import Image

import logitcheck

TOKENS = np.r_[0, 0, 0, 10:23]
INVERTED = (TOKENS == 0).astype(np.int64)
CHECKS = [logitcheck.compare, logitcheck.diagnose, logitcheck.compare_tensors]


def values(*shape):
    return np.random.default_rng(0).normal(0, 4, shape or (16, 100)).astype(np.float32)


def saved(name, **arrays):
    logitcheck.save(f"{name}.safetensors", arrays)
    return f"{name}.safetensors"


def assert_warns(words, *arguments):
    got = report(*arguments)
    assert got["passed"] and sum(words in warning for warning in got["warnings"]) == 1
    done = run(*arguments, "--strict")
    assert done.returncode == 2 and "--strict: the check passed, but with" in done.stderr


def assert_call_warns(words, check, *sides, **options):
    result = check(*sides, **options)
    assert result.passed and sum(words in warning for warning in result.warnings) == 1
    with pytest.raises(logitcheck.Error, match=f"passed, but with .*{words}"):
        check(*sides, strict=True, **options)


@pytest.mark.parametrize(
    ("command", "name"),
    [("compare", "logits"), ("diagnose", "logits"), ("diagnose", "mlp"), ("tensors", "mlp")],
)
def test_one_file_under_any_path(command, name):
    path = saved("golden", **{name: values()})
    Path("folder").mkdir()
    os.link(path, "folder/model.safetensors")
    Path("link.safetensors").symlink_to(path)
    for other in (f"./{path}", "link.safetensors", "folder"):
        assert_warns("same file", command, path, other)
    assert report(command, path, saved("port", **{name: values()}), "--strict")["passed"]


@pytest.mark.parametrize("command", ["compare", "diagnose", "tensors"])
def test_two_tensors_of_one_file_are_meant(command):
    path = saved("both", a=values(), b=values())
    assert not any("same" in w for w in report(command, f"{path}:a", f"{path}:b")["warnings"])
    assert_warns("same file", command, f"{path}:a", f"{path}:a")


def test_a_suite_repeats_the_warning():
    path = saved("golden", mlp=values())
    case = {"name": "twice", "check": "tensors", "golden": path, "port": path}
    Path("suite.yaml").write_text(json.dumps({"cases": [case]}))
    assert_warns("same file", "run", "suite.yaml")


@pytest.mark.parametrize("check", CHECKS)
def test_one_array_or_dump(check):
    logits, scattered = values(), values(100, 16).T
    dump = {"logits": logits, "tokens": TOKENS}
    for sides in [
        (logits, logits[:]),
        (scattered, scattered),
        (dump, dict(dump)),
        ([{"logits": values()}, dump], [{"logits": values()}, dump]),
    ]:
        assert_call_warns("same array", check, *sides)
    assert_call_warns("same file", check, *[saved("golden", **dump)] * 2)


@pytest.mark.parametrize("check", CHECKS)
def test_shared_inputs_are_no_suspicion(check):
    inputs = {"tokens": TOKENS, "attention_mask": 1 - INVERTED}
    assert check(inputs | {"logits": values()}, inputs | {"logits": values()}, strict=True).passed


@pytest.mark.parametrize("check", CHECKS[1:])
def test_one_activation_on_both_sides(check):
    shared = {"mlp": values(16, 64)}
    sides = [shared | {"logits": values()} for _ in range(2)]
    assert_call_warns("'mlp' is the same array", check, *sides)


def test_the_port_as_its_own_floor_and_one_array_of_hidden_states():
    port = values() + 0.01 * values()[::-1]
    assert_call_warns("its own limits", logitcheck.compare, values(), port, noise_floor=port)
    hidden = {"hidden_states": values(16, 8)}
    assert_call_warns("same array", logitcheck.compare, hidden, hidden, lm_head=values(100, 8))


@pytest.mark.parametrize(
    ("command", "name"), [("compare", "logits"), ("diagnose", "logits"), ("diagnose", "mlp")]
)
def test_an_inverted_mask(command, name):
    dumps = [{name: values(), "tokens": TOKENS, "attention_mask": INVERTED} for _ in range(2)]
    assert_warns("inverted", command, saved("golden", **dumps[0]), saved("port", **dumps[1]))
    assert_call_warns("inverted", getattr(logitcheck, command), *dumps)
    dumps[0]["attention_mask"] = 1 - INVERTED
    assert "port's attention_mask looks inverted" in repr(getattr(logitcheck, command)(*dumps))


def test_an_inverted_mask_that_keeps_one_row():
    options = {"tokens": np.r_[0, 10:25], "attention_mask": np.arange(16) == 0}
    assert_call_warns("inverted", logitcheck.compare, values(), values(), **options)


def test_an_inverted_mask_in_the_checks_of_inputs():
    ids = np.tile(np.arange(len(TOKENS)), (3, 1))
    path = saved("ids", tokens=TOKENS, attention_mask=INVERTED, position_ids=ids)
    assert_warns("inverted", "positions", "--check", path)
    with pytest.warns(UserWarning, match="inverted"):
        logitcheck.positions(TOKENS, attention_mask=INVERTED)

    picture = np.asarray(Image.radial_gradient("L").convert("RGB"))
    made = logitcheck.preprocess(picture, tokens=[0, 0, 0, 151652, 151655, 151653, 10])
    tokens = made["tokens"]
    pixels = {name: made[name] for name in ("pixel_values", "image_grid_thw")}
    path = saved("pixels", tokens=tokens, attention_mask=(tokens == 0).astype(np.int64), **pixels)
    got = report("preprocess", write_image("picture.png", picture), "--check", path)
    assert any("inverted" in warning for warning in got["warnings"])


@pytest.mark.parametrize("command", ["compare", "diagnose"])
def test_transposed_logits(command):
    check, logits = getattr(logitcheck, command), values(16, 4000)
    files = [saved(name, logits=logits.T) for name in ("golden", "port")]
    assert_warns("transposed", command, *files)
    assert_call_warns("transposed", check, logits.T, logits.copy().T)
    result = check(logits, logits.T.copy(), strict=True)
    assert not result.passed and "port's 4000 rows" in repr(result)


def test_assert_close_is_strict_too():
    logits = values()
    assert_call_warns("same array", logitcheck.assert_close, logits, logits)
