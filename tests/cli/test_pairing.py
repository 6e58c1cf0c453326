"""`diagnose` pairs activations without rules, and still blames the faulty one."""

import hashlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from command import report
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16
ROWS, WIDTH, HEADS, VOCAB, LAYERS = 24, 64, 4, 300, 3
SIDES = ("golden.safetensors", "port.safetensors")
INPUTS = ("tokens", "logits")


def by_head(x):
    return x.reshape(ROWS, HEADS, -1).transpose(1, 0, 2)


def forward(dtype=np.float32, faulty=None, fault=None):
    """A small transformer, in which later tensors are computed from the faulty one."""
    random, dump = np.random.default_rng(0), {}

    def project(x, columns=WIDTH, scale=1.0):
        return x @ random.standard_normal((x.shape[1], columns)) * scale / x.shape[1] ** 0.5

    def keep(name, values):
        dump[name] = (fault(values) if name == faulty else values).astype(dtype)
        return dump[name].astype(np.float64)

    def norm(x):
        return (
            (1 + 0.3 * random.standard_normal(WIDTH))
            * x
            / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)
        )

    x = keep("embed", random.standard_normal((ROWS, WIDTH)))
    for i in range(LAYERS):
        normed = keep(f"norm{i}", norm(x))
        q, k, v = (by_head(keep(f"{name}{i}", project(normed))) for name in "qkv")
        weights = np.tril(np.exp(np.minimum(q @ k.transpose(0, 2, 1) / 4, 50)))
        mixed = (weights / weights.sum(-1, keepdims=True) @ v).transpose(1, 0, 2)
        x = x + keep(f"attn{i}", project(mixed.reshape(ROWS, WIDTH), scale=0.5))
        hidden = keep(f"up{i}", np.tanh(project(norm(x), 96)))
        x = keep(f"layer{i}", x + keep(f"mlp{i}", project(hidden, scale=0.5)))
    keep("logits", project(keep("final", norm(x)), VOCAB, 3))
    return dump | {"tokens": np.arange(10, 10 + ROWS)}


GOLDEN = forward()
NAMES = [name for name in GOLDEN if name not in INPUTS]


def hashed(name):
    return name if name in INPUTS else "x" + hashlib.sha256(name.encode()).hexdigest()[:8]


def write(path, dump, has_order):
    order = {"order": ",".join(name for name in dump if name not in INPUTS)}
    arrays = {name: np.ascontiguousarray(values) for name, values in dump.items()}
    save_file(arrays, path, order if has_order else None)


def diagnose(port, *flags, rename=hashed, golden=GOLDEN):
    write(SIDES[0], golden, True)
    write(SIDES[1], {rename(name): values for name, values in port.items()}, False)
    return report("diagnose", *SIDES, *flags)


def partners(document):
    return {pair["golden"]: pair["port"] for pair in document["pairings"]}


def pairing_of(document, name):
    return next(pair for pair in document["pairings"] if pair["golden"] == name)


def without(dump, *prefixes):
    return {name: values for name, values in dump.items() if not name.startswith(prefixes)}


def stored(dump, layout):
    return {name: x if name in INPUTS else LAYOUTS[layout](x) for name, x in dump.items()}


def with_residuals(dump):
    """As a port that dumps each branch after adding it to the stream, and no layer's output."""
    streams = ["embed", *(f"layer{i}" for i in range(LAYERS))]
    sums = {f"attn{i}": dump[streams[i]] + dump[f"attn{i}"] for i in range(LAYERS)}
    return dump | sums


LAYOUTS = {
    "plain": lambda x: x,
    "batched": lambda x: x[None],
    "flat": np.ravel,
    "transposed": np.transpose,
    "heads first": by_head,
    "split": lambda x: x.reshape(ROWS, HEADS, -1),
}
FAULTS = {
    "slight": lambda x: x * 1.1,
    "scaled": lambda x: x * 8,
    "negated": np.negative,
    "reversed": lambda x: x[:, ::-1],
    "shifted": lambda x: np.roll(x, 1, 0),
    "zero": np.zeros_like,
    "nan": lambda x: x * np.nan,
    "one row": lambda x: np.r_[x[:-2], -x[-2:-1], x[-1:]],
}


@pytest.mark.parametrize("dtype", [np.float32, BF16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_meaningless_names_are_paired_in_any_layout(dtype, layout):
    got = diagnose(stored(forward(dtype), layout))
    assert got["stage"] is None
    assert partners(got) == {name: hashed(name) for name in NAMES}
    assert {(pair["by"], bool(pair["excused"])) for pair in got["pairings"]} == {("value", False)}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["embed", "q0", "v1", "attn1", "up1", "layer1", "mlp2", "final"])
def test_a_faulty_tensor_is_paired_and_blamed(name, fault):
    port = forward(faulty=name, fault=FAULTS[fault])
    assert diagnose(port, rename=str)["stage"] == name
    got = diagnose(port)
    assert got["stage"] == name
    # Only values that still resemble the golden's can tell which of the port's tensors it is.
    if fault in ("slight", "scaled", "negated", "one row"):
        assert partners(got)[name] == hashed(name)


@pytest.mark.parametrize("fault", ["slight", "reversed", "one row"])
@pytest.mark.parametrize("layout", ["transposed", "heads first"])
@pytest.mark.parametrize("name", ["k1", "mlp2"])
def test_a_fault_is_blamed_in_any_layout(name, layout, fault):
    port = stored(forward(BF16, name, FAULTS[fault]), layout)
    assert diagnose(port)["stage"] == name
    assert diagnose(port, rename=str)["stage"] == name


@pytest.mark.parametrize("fault", ["slight", "scaled", "reversed", "zero", "nan"])
@pytest.mark.parametrize("name", ["layer2", "final"])
def test_a_fault_in_the_last_tensor_is_no_pass_without_logits(name, fault):
    port = without(forward(faulty=name, fault=FAULTS[fault]), "logits")
    assert diagnose(port if name == "final" else without(port, "final"))["stage"] == name


@pytest.mark.parametrize("fault", ["slight", "reversed", "zero"])
def test_a_port_that_dumps_only_its_layers_gets_the_next_one_blamed(fault):
    port = forward(faulty="attn1", fault=FAULTS[fault])
    kept = {name: x for name, x in port.items() if name.startswith(("layer", *INPUTS))}
    assert diagnose(kept)["stage"] == "layer1"


@pytest.mark.parametrize("rename", [str, hashed])
@pytest.mark.parametrize("dtype", [np.float32, BF16])
def test_a_branch_may_come_with_the_residual_added(rename, dtype):
    got = diagnose(with_residuals(forward(dtype)), rename=rename)
    assert got["stage"] is None
    added = {pair["golden"] for pair in got["pairings"] if pair["residual_added"]}
    assert added == {f"attn{i}" for i in range(LAYERS)}


@pytest.mark.parametrize("rename", [str, hashed])
@pytest.mark.parametrize("fault", ["slight", "reversed", "zero"])
@pytest.mark.parametrize("name", ["attn0", "attn1"])
def test_a_fault_under_the_residual_is_blamed(rename, fault, name):
    port = with_residuals(forward(faulty=name, fault=FAULTS[fault]))
    assert diagnose(port, rename=rename)["stage"] == name


@pytest.mark.parametrize("rename", [str, hashed])
def test_a_residual_that_is_really_added_twice_is_blamed(rename):
    port = forward(faulty="attn1", fault=lambda x: x + GOLDEN["layer0"])
    assert diagnose(port, rename=rename)["stage"] == "attn1"


@pytest.mark.parametrize("rename", [str, hashed])
def test_heads_that_are_really_left_unmerged_are_blamed(rename):
    port = forward(faulty="attn1", fault=lambda x: x.T.reshape(x.shape))
    assert diagnose(port, rename=rename)["stage"] == "attn1"


@pytest.mark.parametrize("other", ["k1", "v1"])
def test_a_projection_with_its_neighbours_weights_is_blamed(other):
    port = forward(faulty="q1", fault=lambda x: GOLDEN[other])
    assert diagnose(port, rename=str)["stage"] == "q1"


@pytest.mark.parametrize("rename", [str, hashed])
@pytest.mark.parametrize("skipped", [1, 2])
def test_a_skipped_layer_is_no_pass_without_logits(rename, skipped):
    port = forward(faulty=f"layer{skipped}", fault=lambda x: GOLDEN[f"layer{skipped - 1}"])
    kept = {name: x for name, x in port.items() if name.startswith(("embed", "layer", "tokens"))}
    golden = {name: GOLDEN[name] for name in kept}
    assert diagnose(kept, rename=rename, golden=golden)["stage"] == f"layer{skipped}"


def extras(count):
    random = np.random.default_rng(5)
    return {f"extra{i}": random.standard_normal((ROWS, WIDTH), np.float32) for i in range(count)}


@pytest.mark.parametrize("has_logits", [False, True])
@pytest.mark.parametrize("lacking", ["nothing", "embed", "q", "k1", "attn", "mlp2", "norm"])
def test_extras_are_not_blamed(lacking, has_logits):
    port = without(forward(BF16), lacking, *([] if has_logits else ["logits"]))
    assert diagnose(port | extras(4))["stage"] is None


@pytest.mark.parametrize("fault", ["slight", "reversed"])
@pytest.mark.parametrize("lacking", ["nothing", "embed", "q", "norm"])
def test_extras_do_not_take_the_blame_for_a_later_fault(lacking, fault):
    port = without(forward(faulty="attn1", fault=FAULTS[fault]), lacking)
    assert diagnose(port | extras(4))["stage"] == "attn1"


@pytest.mark.parametrize("rename", [str, hashed])
def test_an_error_that_reaches_no_later_tensor_is_excused(rename):
    got = diagnose(GOLDEN | {"q1": GOLDEN["q1"] / 4}, rename=rename)
    assert got["stage"] is None
    assert pairing_of(got, "q1")["excused"]


@pytest.mark.parametrize("rename", [str, hashed])
def test_a_tensor_dumped_differently_does_not_take_the_blame_for_a_later_fault(rename):
    port = forward(faulty="mlp2", fault=FAULTS["slight"])
    assert diagnose(port | {"q0": port["q0"] / 4}, rename=rename)["stage"] == "mlp2"


@pytest.mark.parametrize("rename", [str, hashed])
@pytest.mark.parametrize("fault", ["slight", "reversed"])
def test_healthy_tensors_beside_a_fault_do_not_excuse_it(rename, fault):
    port = forward(faulty="q2", fault=FAULTS[fault])
    port = without(port, "attn2", "up2", "mlp2", "layer2", "final", "logits")
    assert diagnose(port, rename=rename)["stage"] == "q2"


def rules(**targets):
    lines = [f"  {hashed(port)}: {golden}" for port, golden in targets.items()]
    Path("rules.yaml").write_text("\n".join(["rename:", *lines, ""]))
    return "--rules", "rules.yaml"


def test_rules_outrank_values():
    got = diagnose(GOLDEN, *rules(k1="q1"))
    assert got["stage"] == "q1"
    assert (pairing_of(got, "q1")["by"], partners(got)["q1"]) == ("rule", hashed("k1"))


def test_a_tensor_named_by_a_rule_is_not_excused():
    assert diagnose(GOLDEN | {"q1": GOLDEN["q1"] / 4}, *rules(q1="q1"))["stage"] == "q1"


@pytest.mark.parametrize("faulty", [None, 1234])
def test_two_thousand_tensors_are_paired_rightly(faulty):
    def chain(faulty):
        random, dump = np.random.default_rng(3), {}
        x = random.standard_normal((8, 32))
        for i in range(2000):
            x = np.roll(x, 1, 1) * 0.999 + 0.3 * random.standard_normal(x.shape)
            x = x[:, ::-1] if i == faulty else x
            dump[f"step{i}"] = x.astype(np.float32)
        return dump | {"tokens": np.arange(8)}

    got = diagnose(chain(faulty), golden=chain(None))
    assert got["stage"] == (faulty and f"step{faulty}")
    assert all(partners(got)[f"step{i}"] == hashed(f"step{i}") for i in range(0, faulty or 2000, 7))
