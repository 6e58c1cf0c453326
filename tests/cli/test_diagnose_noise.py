"""What `diagnose` takes for noise, on dumps whose errors are set row by row."""

import ml_dtypes
import numpy as np
import pytest
from command import report
from safetensors.numpy import save_file

UNIT, WIDTH = 2.0**-8, 128


def diagnose(errors, *flags, floor=None, **metadata):
    """`errors` gives each step's relative error, one for each of its rows."""
    random = np.random.default_rng(0)
    golden = {name: random.standard_normal((len(rows), WIDTH)) for name, rows in errors.items()}
    tokens = {"tokens": 100 + np.arange(len([*errors.values()][-1]))}
    metadata |= {"order": ",".join(errors)}

    def write(path, sizes, dtype):
        off = {
            n: x + sizes[n][:, None] * random.standard_normal(x.shape) for n, x in golden.items()
        }
        save_file({n: x.astype(dtype) for n, x in off.items()} | tokens, path, metadata)

    write("golden.safetensors", {name: 0 * rows for name, rows in errors.items()}, np.float32)
    write("port.safetensors", errors, ml_dtypes.bfloat16)
    if floor:
        write("floor.safetensors", floor, ml_dtypes.bfloat16)
        flags += ("--noise-floor", "floor.safetensors")
    return report("diagnose", "golden.safetensors", "port.safetensors", *flags)


def layers(sizes, rows=40, prefix="layers"):
    return {f"{prefix}.{i}": np.full(rows, size) for i, size in enumerate(sizes)}


def test_an_error_that_creeps_up_does_not_take_the_floor_with_it():
    got = diagnose(layers(2 * UNIT * 1.25 ** np.arange(18)))
    assert not got["passed"]
    assert max(step["floor"] for step in got["steps"]) < 0.2


def test_rounding_that_adds_up_as_a_random_walk_passes():
    assert diagnose(layers(2 * UNIT * np.sqrt(1 + np.arange(60))))["passed"]


def test_noisy_patches_loosen_nothing_for_the_tokens():
    vision = layers([UNIT] * 12, rows=300, prefix="vision")
    for rows, worst in zip(vision.values(), 0.02 * 1.4 ** np.arange(12), strict=True):
        rows[7] = worst
    text = layers([UNIT] * 4)
    healthy = vision | {"connector": np.full(16, UNIT)} | text
    assert diagnose(healthy)["passed"]
    text["layers.2"][5] = 0.9
    assert diagnose(healthy)["stage"] == "layers.2"


def with_rows(errors, name, where, size):
    changed = {key: rows.copy() for key, rows in errors.items()}
    for key in list(errors)[list(errors).index(name) :]:
        changed[key][where] = size
    return changed


@pytest.mark.parametrize(
    ("rows", "start", "size", "metadata", "pattern"),
    [
        (40, 33, 4, {"prefill_rows": "33"}, "starts-at-decode"),
        (100, 64, 4, {}, "starts-at-row"),
        (1120, 1024, 2.2, {}, "starts-at-row"),
    ],
)
def test_a_step_at_a_known_row_shows_under_the_floor(rows, start, size, metadata, pattern):
    healthy = layers([UNIT] * 4, rows)
    assert diagnose(healthy, **metadata)["passed"]
    got = diagnose(with_rows(healthy, "layers.1", np.s_[start:], size * UNIT), **metadata)
    assert (got["stage"], got["pattern"]) == ("layers.1", pattern)
    assert f"at row {start}" in got["finding"]


def test_a_faint_step_among_others_like_it_is_no_fault():
    healthy = layers([UNIT] * 4, 1120)
    moody = np.arange(1120) // 128 % 2 == 0
    assert diagnose(with_rows(healthy, "layers.1", moody, 2.2 * UNIT))["passed"]


MIXTURE = {
    f"layers.{i}.{part}": np.full(128, UNIT) for i in range(3) for part in ("self_attn", "mlp")
}


@pytest.mark.parametrize(
    ("name", "where", "experts", "passes"),
    [
        ("layers.1.mlp", np.s_[3::30], "8", True),
        ("layers.1.mlp", np.s_[3::30], "1", False),
        ("layers.1.mlp", np.s_[3::5], "8", False),
        ("layers.0.self_attn", np.s_[3::30], "8", False),
    ],
)
def test_a_floor_allows_for_a_few_rows_with_other_experts(name, where, experts, passes):
    got = diagnose(with_rows(MIXTURE, name, where, 0.9), floor=MIXTURE, experts=experts)
    assert got["stage"] == (None if passes else name)


@pytest.mark.parametrize(("experts", "passes"), [("8", True), ("0", False)])
def test_rows_that_attend_to_a_near_tie_are_no_onset(experts, passes):
    errors = {
        name: np.full(100, UNIT) for name in ("layers.0.attn", "layers.0.mlp", "layers.1.attn")
    }
    tied = with_rows(errors, "layers.0.mlp", 66, 0.9)
    port = with_rows(tied, "layers.1.attn", np.s_[64:], 4 * UNIT)
    floor = with_rows(tied, "layers.1.attn", np.s_[:], 4 * UNIT)
    assert diagnose(port, floor=floor, experts=experts)["passed"] == passes


def test_without_a_floor_near_ties_are_the_first_candidate():
    got = diagnose(with_rows(MIXTURE, "layers.1.mlp", np.s_[3::30], 0.9), experts="8")
    assert "a few rows chose other experts" in got["candidates"][0]
