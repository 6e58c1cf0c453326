"""What a replay promises beside the causes: its verdicts, its refusals and the command."""

import copy
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from command import run as command
from tiny_models import PROMPT, Edit, golden, only, reference, replay, run

import logitcheck
from logitcheck.reference import Fit, Mistake

BF16 = torch.bfloat16
SCALE = Edit("llama.LlamaAttention.forward", "self.scaling", "self.scaling * 0.8")
SWAPPED = Edit(
    "llama.LlamaMLP.forward",
    "self.act_fn(self.gate_proj(x)) * self.up_proj(x)",
    "self.act_fn(self.up_proj(x)) * self.gate_proj(x)",
)
CLIPPED = Edit("llama.LlamaMLP.forward", "self.up_proj(x)", "self.up_proj(x).clamp(-1.25, 1.25)")
CLIPPING = """
from logitcheck.reference import Fit, Mistake

def clipped(scope):
    def apply(edits, limit):
        for mlp in mlps:
            edits.output(mlp.up_proj, lambda x: x.clamp(-limit, limit))

    if mlps := scope.find(lambda module: hasattr(module, "up_proj")):
        yield Mistake("clipped", "up clipped at {} <b>", apply, Fit((1, 2), right=6), "do not clip")

CANDIDATES = [clipped]
"""


def faults_of(found):
    return [(fault["place"], fault["cause"]) for fault in found.report["replay"]["faults"]]


def saved(port):
    golden("llama").save("golden.safetensors")
    port.save("port.safetensors")
    reference("llama").save_pretrained("model")
    return "diagnose", "golden.safetensors", "port.safetensors"


def test_independent_faults_are_all_reported_and_repeats_are_grouped():
    found = replay("llama", run("llama", SCALE, SWAPPED, dtype=BF16))
    assert found.stage == "model.layers.0.self_attn"
    assert faults_of(found) == [
        ("every text layer's attention", "attention-scale"),
        ("every text layer's MLP", "gate-up-swapped"),
    ]
    assert found.report["replay"]["explains_logits"]


def test_a_fault_that_fits_no_candidate_is_placed_and_gets_no_cause():
    found = replay("llama", run("llama", CLIPPED, dtype=BF16))
    assert (found.stage, found.causes) == ("model.layers.0.mlp", [])
    assert faults_of(found) == [("every text layer's MLP", None)]


def test_a_cause_that_is_only_part_of_the_error_says_so():
    found = replay("llama", run("llama", SCALE, CLIPPED, dtype=BF16))
    assert found.causes == ["attention-scale"]
    assert found.report["replay"]["explains_logits"] is False
    assert "something else differs too" in str(found)


def test_logits_alone_name_nothing_for_a_fault_without_a_candidate():
    found = replay("llama", only(run("llama", CLIPPED, dtype=BF16), lambda name: False))
    assert (found.stage, found.causes) == ("logits", [])


def test_the_layers_outputs_are_enough():
    port = only(run("llama", SCALE, dtype=BF16), lambda name: name[-1].isdigit())
    assert faults_of(replay("llama", port)) == [("every text layer's output", "attention-scale")]


def test_the_golden_needs_no_activations():
    bare = only(golden("llama"), lambda name: False)
    model = reference("llama")
    found = logitcheck.diagnose(bare, run("llama", SWAPPED, dtype=BF16), replay=model)
    assert (found.stage, found.causes) == ("model.layers.0.mlp", ["gate-up-swapped"])
    assert logitcheck.diagnose(bare, run("llama", dtype=BF16), replay=model)


def test_the_ports_own_names_are_paired_first():
    port = run("llama", SWAPPED, dtype=BF16)
    for name in [name for name in port if name.startswith("model.")]:
        port[name.replace("model.layers", "blk").replace("mlp", "ffn")] = port.pop(name)
    del port.metadata["order"]
    assert replay("llama", port).causes == ["gate-up-swapped"]


def top_tokens(dump):
    logprobs = torch.tensor(np.asarray(dump["logits"], np.float32)).log_softmax(-1)
    top = logprobs.reshape(-1, logprobs.shape[-1])[:-1].topk(20)
    return {"tokens": dump["tokens"], "top_logprobs": top.values, "top_ids": top.indices}


def test_top_log_probabilities_give_the_cause():
    found = replay("llama", top_tokens(run("llama", SCALE, dtype=BF16)))
    assert found.causes == ["attention-scale"]
    assert found.report["causes"][0]["value"] == pytest.approx(0.8, rel=0.05)
    assert replay("llama", top_tokens(run("llama", dtype=BF16)), accept_lower_bound=True)


def test_it_fails_a_port_that_the_dumps_alone_let_pass():
    slightly = "self.scaling * (1.02 if self.layer_idx == 2 else 1)"
    port = run("llama", SCALE._replace(new=slightly), dtype=BF16)
    assert logitcheck.diagnose(golden("llama"), port)
    assert faults_of(found := replay("llama", port)) == [
        ("text layer 2's attention", "attention-scale")
    ]
    assert not found


def test_it_clears_no_gate_no_token_and_no_pixel():
    healthy = run("llama", dtype=BF16)
    assert replay("llama", healthy, max_kl_div=1e-9).stage == "logits"
    healthy["tokens"] = np.where(np.arange(healthy["tokens"].size) == 3, 5, healthy["tokens"])
    assert replay("llama", healthy).stage == "tokens"
    found = replay("idefics3", run("idefics3", dtype=BF16, pixels=lambda x: x.flip(2)))
    assert (found.stage, found.causes, faults_of(found)) == ("pixels", ["bgr"], [])


def test_a_step_that_is_no_module_keeps_its_blame():
    sides = run("llama"), run("llama")
    for side, factor in zip(sides, (1, 1.5), strict=True):
        side["extra"] = np.asarray(side["model.layers.0"]) ** 2 * factor
    found = logitcheck.diagnose(*sides, replay=reference("llama"))
    assert found.stage == "extra"
    assert "the replay of 1 of the 19 steps, such as extra" in found.report["untested"]


def test_a_tensor_that_is_not_finite_keeps_its_blame():
    port = run("llama")
    port["model.layers.1.mlp"] = port["model.layers.1.mlp"] * np.nan
    found = replay("llama", port)
    assert (found.stage, found.causes) == ("model.layers.1.mlp", ["non-finite"])


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("other", [("llama", 1), ("gpt2", 0), ("mistral", 0)])
def test_another_model_is_refused_before_anything_is_blamed(other, is_bare):
    port = only(run("llama", SCALE, dtype=BF16), lambda name: not is_bare)
    with pytest.raises(logitcheck.Error, match="does not reproduce"):
        logitcheck.diagnose(golden("llama"), port, replay=reference(*other))


def test_a_loaded_model_is_left_as_it_was():
    model = reference("llama")
    tokens = torch.arange(PROMPT)[None]
    before, attributes = model(tokens).logits, [set(vars(part)) for part in model.modules()]
    replay("llama", only(run("llama", CLIPPED), lambda name: False))
    assert torch.equal(model(tokens).logits, before)
    assert [set(vars(part)) for part in model.modules()] == attributes


def test_a_candidate_that_breaks_is_a_warning():
    def broken(scope):
        yield Mistake("mine", "it", lambda edits, value: 1 / 0, Fit((2,), right=1), "none")

    found = replay("llama", run("llama", SCALE, dtype=BF16), replay_candidates=[broken])
    assert found.causes == ["attention-scale"]
    assert any("mine" in text and "ZeroDivisionError" in text for text in found.report["warnings"])


def test_without_time_a_fault_is_still_placed():
    found = replay("llama", run("llama", SCALE, dtype=BF16), replay_budget=0)
    assert faults_of(found) == [("every text layer's attention", None)]
    assert found.report["replay"]["trials"] == 0
    assert any("--replay-budget" in text for text in found.report["warnings"])


def test_the_command_takes_a_folder_and_a_users_candidates(monkeypatch):
    monkeypatch.setenv("LOGITCHECK_PYTHON", sys.executable)
    Path("mine.py").write_text(CLIPPING)
    flags = "--replay=model", "--replay-candidates=mine.py", "--json=r.json", "--html=r.html"
    done = command(*saved(run("llama", CLIPPED, dtype=BF16)), *flags)
    assert done.returncode == 1, done.stderr
    for line in ("cause     clipped", "place     every text layer's MLP", "change    do not clip"):
        assert line in done.stdout
    assert json.loads(Path("r.json").read_text())["causes"][0]["value"] == pytest.approx(
        1.25, rel=0.01
    )
    page = Path("r.html").read_text()
    assert 'id="replay"' in page and "&lt;b&gt;" in page and "<b>," not in page


def test_the_command_says_what_is_missing(monkeypatch):
    monkeypatch.setenv("LOGITCHECK_PYTHON", sys.executable)
    words = saved(golden("llama"))
    done = command(*words, "--replay=./nowhere")
    assert (done.returncode, done.stdout) == (2, "") and "./nowhere" in done.stderr
    Path("hidden").mkdir()
    Path("hidden/torch.py").write_text("raise ImportError('no torch')")
    monkeypatch.setenv("PYTHONPATH", "hidden", prepend=":")
    done = command(*words, "--replay=model")
    assert done.returncode == 2 and "pip install 'logitcheck[replay]'" in done.stderr
    monkeypatch.setenv("LOGITCHECK_PYTHON", "no-such-python")
    done = command(*words, "--replay=model")
    assert done.returncode == 2 and "pip install 'logitcheck[replay]'" in done.stderr


def test_a_cause_that_the_dumps_found_in_the_logits_needs_no_search():
    port = only(golden("llama"), lambda name: False)
    port["logits"] = port["logits"] / 0.7
    found = replay("llama", port)
    assert faults_of(found) == [("the whole model", "logit-scale")]
    assert found.report["replay"]["trials"] == 0


def test_a_port_that_is_not_finite_fails_without_the_goldens_activations():
    port = run("llama")
    port["model.layers.1.mlp"] = port["model.layers.1.mlp"] * np.nan
    bare = only(golden("llama"), lambda name: False)
    found = logitcheck.diagnose(bare, port, replay=reference("llama"))
    assert (found.stage, found.causes) == ("model.layers.1.mlp", ["non-finite"])


def test_a_candidate_that_lists_nothing_but_an_error_is_a_warning():
    def mine(scope):
        raise ValueError("oops")

    found = replay("llama", run("llama", SCALE, dtype=BF16), replay_candidates=[mine])
    assert found.causes == ["attention-scale"]
    assert "the replay could not try mine: ValueError: oops" in found.report["warnings"]


def test_a_model_whose_frequencies_were_cast_is_refused_for_that():
    with pytest.raises(logitcheck.Error, match="a cast has rounded"):
        sides = golden("llama"), golden("llama")
        logitcheck.diagnose(*sides, replay=copy.deepcopy(reference("llama")).to(BF16))


def captured(model, tokens):
    with logitcheck.capture(model) as dump:
        model(tokens)
    return dump


@pytest.mark.parametrize("seed", range(8))
def test_near_ties_among_experts_are_no_fault(seed):
    model = reference("qwen3_moe")
    tokens = torch.randint(3, 300, (1, 32), generator=torch.Generator().manual_seed(seed))
    narrow = copy.deepcopy(model)
    for weight in narrow.parameters():
        weight.data = weight.data.to(BF16)
    sides = captured(model, tokens), captured(narrow, tokens)
    for is_kept in (lambda name: True, lambda name: name[-1].isdigit(), lambda name: False):
        found = logitcheck.diagnose(sides[0], only(sides[1], is_kept), replay=model)
        assert faults_of(found) == []


def test_one_wrong_expert_is_no_near_tie():
    def halve(model):
        chosen = []
        mlp = model.model.layers[1].mlp
        with mlp.gate.register_forward_hook(lambda *call: chosen.append(call[2][2])):
            model(golden_tokens)
        counts = chosen[0].flatten().bincount()
        mlp.experts.down_proj[int((counts - 3).abs().argmin())] *= 0.5

    golden_tokens = torch.tensor(golden("qwen3_moe")["tokens"])[None]
    floor = run("qwen3_moe", dtype=BF16)
    found = replay("qwen3_moe", run("qwen3_moe", dtype=BF16, change=halve), noise_floor=floor)
    assert faults_of(found) == [("text layer 1's MLP", None)]
