"""`logitcheck tensors`: figures and rules, against NumPy."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from command import refusal, report, run
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16
SIDES = ("reference.safetensors", "port.safetensors")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def write(reference, port, rules=None):
    for path, side in zip(SIDES, (reference, port), strict=True):
        side = side if isinstance(side, dict) else {"x": side}
        save_file({name: np.array(value, order="C") for name, value in side.items()}, path)
    if rules is None:
        return SIDES
    Path("rules.yaml").write_text(rules)
    return (*SIDES, "--rules", "rules.yaml")


def compare(reference, port, *flags, rules=None):
    return report("tensors", *write(reference, port, rules), *flags)


def one(reference, port, *flags, rules=None):
    return compare(reference, port, *flags, rules=rules)["tensors"][0]


@pytest.mark.parametrize("dtype", [np.float32, BF16, np.float16, np.float64])
def test_figures_match_numpy(dtype):
    reference = normal(301, 997)
    port = (reference + 0.01 * normal(301, 997, seed=1)).astype(dtype)
    got = one(reference, port, "--atol", 0.02, "--rtol", 0.001)
    r, p = reference.astype(np.float64), port.astype(np.float64)
    gap = np.abs(p - r)
    bad = np.argwhere(gap > 0.02 + 0.001 * np.abs(r))
    assert got["bad_count"] == len(bad)
    assert [m["at"] for m in got["first_mismatches"]] == bad[:5].tolist()
    assert got["max_abs_diff"] == pytest.approx(gap.max(), rel=1e-6)
    assert tuple(got["max_abs_diff_at"]) == np.unravel_index(gap.argmax(), r.shape)
    assert tuple(got["max_rel_diff_at"]) == np.unravel_index((gap / abs(r)).argmax(), r.shape)
    norm = np.linalg.norm
    assert got["relative_l2"] == pytest.approx(norm(gap) / norm(r), rel=1e-6)
    assert got["cosine"] == pytest.approx((r * p).sum() / norm(r) / norm(p), abs=1e-7)
    assert got["mistake"] is None
    assert one(reference, port, "--atol", got["passing_atol"], "--rtol", 0.001)["passed"]
    assert not one(reference, port, "--atol", got["passing_atol"] * 0.9999, "--rtol", 0.001)[
        "passed"
    ]


def test_every_kind_of_difference_is_reported_worst_first():
    x = normal(8, 8)
    reference = {"gone": x + 5, "shape": x, "dtype": x, "slightly": x, "badly": x}
    port = {
        "new": x + 7,
        "shape": x[:4],
        "dtype": x.astype(BF16),
        "slightly": x + x**2 / 1e3,
        "badly": x**2,
    }
    got = compare(reference, port)
    assert (got["missing"], got["extra"]) == (["gone"], ["new"])
    verdicts = [(t["name"], t["passed"]) for t in got["tensors"]]
    assert verdicts == [("shape", False), ("badly", False), ("slightly", False), ("dtype", True)]
    text = run("tensors", *SIDES).stdout
    assert "float32 against bfloat16, atol 1e-05, rtol 0.016" in text
    assert "float32, atol 1e-05, rtol 1.3e-06" in text
    assert not one(x, x.astype(BF16), "--strict-dtype")["passed"]


def test_a_kernel_with_a_few_bad_points_depends_on_the_ratio():
    reference = normal(100, 1000)
    port = reference.copy()
    port.reshape(-1)[: 390 * 250 : 250] += 1
    assert not one(reference, port, "--max-error-ratio", 0)["passed"]
    got = one(reference, port, "--max-error-ratio", 0.005)
    assert got["passed"] and got["bad_share"] == 0.0039
    assert "0.39% bad" in run("tensors", *SIDES, "--max-error-ratio", 0.005).stdout


@pytest.mark.parametrize(("ratio", "allowed"), [(0.125, 2), (0.175, 4), (0.025, 0)])
def test_the_allowed_count_rounds_half_to_even(ratio, allowed):
    assert one(normal(20), normal(20), "--max-error-ratio", ratio)["allowed_bad_count"] == allowed


@pytest.mark.parametrize("place", [0, 3000, 4998])
def test_values_that_are_not_finite(place):
    def with_value(value):
        values = normal(4999)
        values[place] = value
        return values

    outliers = ("--max-error-ratio", 0.5)
    nan, inf = with_value(np.nan), with_value(np.inf)
    assert not one(nan, nan)["passed"]
    assert one(normal(4999), nan, *outliers)["non_finite"]["port_nan"] == 1
    assert not one(normal(4999), nan, *outliers)["passed"]
    assert one(inf, inf)["passed"]
    assert not one(inf, inf, *outliers)["passed"]
    assert not one(inf, with_value(-np.inf))["passed"]
    assert not one(inf, with_value(1), "--rtol", 1)["passed"]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (np.int64, -(2**63)),
        (np.int64, 2**62),
        (np.uint64, 2**64 - 2),
        (np.int32, 2**30),
        (np.int8, 126),
    ],
)
def test_integers_compare_exactly(dtype, value):
    got = one(
        np.array([value], dtype), np.array([value + 1], dtype), "--atol", 0.01, "--rtol", 0.01
    )
    assert not got["passed"] and got["max_abs_diff"] == 1
    assert got["first_mismatches"] == [{"at": [0], "reference": value, "port": value + 1}]


def test_ulp_distance_crosses_zero():
    def from_bits(*bits):
        return np.array(bits, np.uint16).view(BF16)

    exact = ("--atol", 0, "--rtol", 0)
    reference, port = (
        from_bits(0x0001, 0x3F7F, 0x8000, 0x4000),
        from_bits(0x8001, 0x3F80, 0, 0x4003),
    )
    counts = [one(reference, port, *exact, "--max-ulp", n)["bad_count"] for n in range(4)]
    assert counts == [3, 2, 1, 0]
    assert one(reference, port, rules="default: {rule: ulp, atol: 0, rtol: 0}")["bad_count"] == 2


def test_int8_lsb_does_not_wrap():
    got = one(np.int8([0, 5, 127]), np.int8([-1, 7, -128]), rules="rules: {x: {rule: int8-lsb}}")
    assert (got["bad_count"], got["max_abs_diff"]) == (2, 255)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_valid_rows_and_a_zero_tail(axis):
    reference, rules = normal(5, 6, 700), f"rules: {{x: {{valid_rows: 3, axis: {axis}}}}}"
    port = reference.copy()
    np.moveaxis(port, axis, 0)[3:] = 0
    assert one(reference, port, rules=rules)["passed"]
    port[4, 5, 699] = 1e-30
    got = one(reference, port, rules=rules)
    assert not got["passed"] and got["first_mismatches"][0]["at"] == [4, 5, 699]
    port[2, 1, 2] += 1
    assert one(reference, port, rules=rules)["max_abs_diff_at"] == [2, 1, 2]


@pytest.mark.parametrize(
    ("ids", "scores", "passed", "warns"),
    [
        ([7, 5, 3, 1], [4, 2, 2, 1], True, False),
        ([7, 5, 3, 1], [4, 2, 2.00001, 1], False, False),
        ([7, 3, 3, 1], [4, 2, 2, 1], False, False),
        ([1, 3, 5, 7], [4, 2, 2, 1], False, False),
        ([8, 4, 6, 2], [4, 2, 2, 1], False, False),
        ([7, 3, 5, 9], [4, 2, 2, 1], True, True),
        ([7, 3, 5, -1], [4, 2, 2, 1], False, False),
    ],
)
def test_top_k_indices(ids, scores, passed, warns):
    reference = {"ids": np.int32([[7, 3, 5, 1]]), "scores": np.float32([[4, 2, 2, 1]])}
    port = {"ids": np.int32([ids]), "scores": np.float32([scores])}
    got = compare(reference, port, rules="rules: {ids: {rule: top-k, scores: scores}}")
    assert (got["passed"], bool(got["warnings"])) == (passed, warns)


@pytest.mark.parametrize("k", [1, 8])
def test_top_k_of_noisy_scores_passes_but_not_with_other_indices(k):
    def top(scores):
        ids = np.argsort(-scores)[:, :k]
        return {"ids": ids, "scores": np.take_along_axis(scores, ids, -1)}

    rules = "rules: {ids: {rule: top-k, scores: scores}, scores: {atol: 0.3}}"
    scores = normal(200, 64)
    reference, port = top(scores), top(scores + 0.05 * normal(200, 64, seed=1))
    assert (reference["ids"] != port["ids"]).any()
    assert compare(reference, port, rules=rules)["passed"]
    assert not compare(reference, reference | {"ids": reference["ids"] + 1}, rules=rules)["passed"]


@pytest.mark.parametrize(("rows", "wrong"), [(64, slice(-1, None)), (1, slice(None))])
def test_close_scores_do_not_excuse_foreign_indices(rows, wrong):
    scores = np.tile(np.linspace(100, 99, 8, dtype=np.float32), (rows, 1))
    reference = {"ids": np.tile(np.arange(8), (rows, 1)), "scores": scores}
    port = {"ids": reference["ids"].copy(), "scores": scores}
    port["ids"][:, wrong] += 1000
    rules = "rules: {ids: {rule: top-k, scores: scores}}"
    assert not compare(reference, port, rules=rules)["passed"]


def test_an_outlier_among_the_scores_excuses_no_other_row():
    scores = np.tile(np.float32([4, 3, 2, 1]), (8, 1))
    reference = {"ids": np.tile(np.arange(4), (8, 1)), "scores": scores}
    port = {"ids": reference["ids"].copy(), "scores": scores.copy()}
    port["scores"][0, 0] += 2
    rules = "rules: {ids: {rule: top-k, scores: scores}, scores: {max_error_ratio: 0.05}}"
    assert compare(reference, port, rules=rules)["passed"]
    port["ids"][5] = [3, 2, 1, 0]
    assert not compare(reference, port, rules=rules)["passed"]


def test_a_default_rule_for_int8_does_not_loosen_floats():
    reference = {"q": np.int8([3, 4]), "scale": np.float32([0.01, 0.02])}
    port = {"q": np.int8([4, 3]), "scale": reference["scale"]}
    rules = "default: {rule: int8-lsb}"
    assert compare(reference, port, rules=rules)["passed"]
    assert not compare(reference, port | {"scale": 30 * port["scale"]}, rules=rules)["passed"]


def test_a_tolerance_above_the_values_is_pointed_out():
    weights = 0.001 * normal(100)
    got = compare(weights, 0 * weights, "--atol", 0.01)
    assert got["passed"] and "'x'" in got["warnings"][0]
    assert not compare(weights, 1.01 * weights, "--atol", 0.01)["warnings"]


def test_plain_names_and_wildcards_in_one_file():
    reference = {f"a{i}": normal(2, seed=i) for i in range(12)}
    port = {f"b{name[1:]}": values for name, values in reference.items()} | {"c": normal(2)}
    plain = ", ".join(f"b{i}: a{i}" for i in (7, 0, 9, 3, 5, 2, 8, 4, 6))
    rules = f"rename: {{{plain}, 'b1*': 'a1*'}}\nignore: [c, c]"
    assert compare(reference, port, rules=rules)["passed"]
    for entry, message in [("b10: a10", "matches both"), ("b3: a3", "occurs twice")]:
        files = write(reference, port, rules.replace("{", f"{{{entry}, "))
        assert message in refusal("tensors", *files)


def test_ratio_relative_difference():
    reference = normal(5000).astype(np.float64)
    port = reference + 0.004 * normal(5000, seed=1)
    gap = abs(port - reference)
    scale = np.maximum(np.maximum(abs(port), abs(reference)), 2**-14 / 0.01) + 1e-9
    errors = np.where(gap < 0.01, gap, gap / scale)
    bad = errors[errors > 0.01]

    def judged(ratio, cap):
        fields = f"rule: relative, threshold: 0.01, max_error_ratio: {ratio}, cap: {cap}"
        return one(reference, port, rules=f"default: {{{fields}}}")

    assert judged(0.1, 9)["bad_count"] == len(bad) > 0
    assert judged(len(bad) / 5000, bad.max() * 1.001)["passed"]
    assert not judged((len(bad) - 1) / 5000, 9)["passed"]
    assert not judged(0.1, bad.max() * 0.999)["passed"]


def test_keys_are_renamed_and_ignored():
    x = normal(4)
    rules = """
        rename: {"blk.*.attn_*": "layers.*.*_proj"}
        ignore: ["*.inv_freq"]
        rules: {"layers.*.q_proj": {rtol: 1/128}}
    """
    got = compare(
        {"layers.10.q_proj": x, "a.inv_freq": x}, {"blk.10.attn_q": x * 1.005}, rules=rules
    )
    assert got["passed"] and got["tensors"][0]["rtol"] == 1 / 128


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("rules:\n  y: {atol: 1}", "line 2: 'y' matches no tensor"),
        ("ignore: [y]", "'y' matches no tensor"),
        ("rename: {y: x}", "'y' matches no tensor"),
        ("rules: {x: {}, '*': {}}", "'x' matches both"),
        ("rules:\n  x:\n    atoll: 1", "line 3: unknown field 'atoll'"),
        ("rule: {}", "unknown field 'rule'"),
        ("default: {atol: 1, atol: 2}", "'atol' occurs twice"),
        ("default: {atol: .nan}", "must be a finite number"),
        ("default: {max_error_ratio: 5}", "below 1"),
        ("default: {rule: int8-lsb, atol: 3}", "go with the rules"),
        ("default: {valid_rows: 9}", "has no 9 valid rows"),
        ("ignore: '*'", "no values to compare"),
        ("default: {}\n---\ndefault: {}", "a second YAML document"),
        ("[" * 100, "nesting limit"),
    ],
)
def test_mistakes_in_the_rules_are_refused(rules, message):
    assert message in refusal("tensors", *write(normal(4), normal(4), rules))


def llama_permute(weight, heads):
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


@pytest.mark.parametrize("dtype", [np.float32, BF16])
@pytest.mark.parametrize(
    ("shape", "change", "mistake", "value"),
    [
        ((96, 96), np.transpose, "transposed", None),
        ((40, 96), np.transpose, "transposed", None),
        ((3, 32, 32), lambda w: w.swapaxes(1, 2), "transposed", None),
        ((40, 96), lambda w: w.reshape(96, 40), "reshaped", None),
        ((576,), lambda w: w + 1, "offset", 1),
        ((96, 96), lambda w: w * 0.125, "scaled", 0.125),
        ((192, 50), lambda w: llama_permute(w, 3), "qk-interleaved", 64),
        (
            (192, 50),
            lambda w: w[np.argsort(llama_permute(np.arange(192)[:, None], 4)[:, 0])],
            "qk-interleaved",
            48,
        ),
        ((96, 96), lambda w: w.astype(ml_dtypes.float8_e4m3fn), "rounded", None),
        ((96, 96), lambda w: w[::-1], "row-blocks-reordered", 1),
        ((96, 96), lambda w: w[:, ::-1], None, None),
        ((96, 96), lambda w: w * 2 + 1, None, None),
    ],
)
def test_conversion_mistakes_are_named(dtype, shape, change, mistake, value):
    reference = 0.05 * normal(*shape)
    got = one(reference, change(reference).astype(dtype))
    assert not got["passed"]
    named = got["mistake"] or {}
    assert (named.get("id"), named.get("value")) == (
        mistake,
        value and pytest.approx(value, rel=1e-3),
    )


def test_values_under_another_key_are_found():
    gate, up, down = (normal(30, 30, seed=seed) for seed in range(3))
    got = compare({"gate": gate, "up": up, "down": down}, {"gate": up, "up": gate, "w2": down})
    assert {t["name"]: t["mistake"]["key"] for t in got["tensors"]} == {"gate": "up", "up": "gate"}
    assert got["moved"] == [{"port": "w2", "reference": "down"}]


def test_a_lone_array_needs_no_name_and_maxtext_flags_work():
    write({"kv": normal(4), "other": normal(5)}, normal(4))
    np.save("kv.npy", normal(4))
    flags = ("--reference_path", f"{SIDES[0]}:kv", "--candidate_path=kv.npy", "--max_workers", 2)
    assert report("tensors", *flags)["passed"]
    assert not report("tensors", SIDES[0], "kv.npy")["passed"]


@pytest.mark.parametrize("shape", [(4096,), (64, 64)])
def test_a_stray_value_among_zeros_is_no_permutation(shape):
    reference, port = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    port.flat[2053] = 1
    got = one(reference, port)
    assert not got["passed"] and got["mistake"] is None
