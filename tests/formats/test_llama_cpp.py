"""Files and replies that the real llama.cpp writes during the test."""

from pathlib import Path

import numpy as np
import pytest
import torch
from command import refusal, report, run
from engines import GGUF, llama, llama_server, needs_llama_cpp, post, save_llama
from logits import save
from transformers import AutoTokenizer

pytestmark = needs_llama_cpp
TEXT = "The quick brown fox jumps over the lazy dog, and then it does so again and again."
TIGHT = "--max-kl-div=1e-6"
EXACT = ("-ctk", "f32", "-ctv", "f32", "-fa", "off")


class Model:
    def __init__(self, folder):
        self.reference = save_llama(folder)
        self.tokens = AutoTokenizer.from_pretrained(folder)(TEXT)["input_ids"]
        self.right = GGUF["write_model"](folder, folder / "right.gguf")
        self.wrong = GGUF["write_model"](folder, folder / "wrong.gguf", rope_theta=500)

    def golden(self, tokens, metadata=None):
        tokens = torch.tensor(tokens)
        logits = self.reference(torch.atleast_2d(tokens)).logits.detach()
        return save("golden.safetensors", logits.numpy(), metadata, tokens=np.atleast_2d(tokens))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def server(model):
    with llama_server(model.right, *EXACT) as url:
        yield url


def test_llama_results(model):
    golden = model.golden(model.tokens)
    for gguf, passes in ((model.right, True), (model.wrong, False)):
        llama("results", "-m", gguf, "-p", TEXT, "-o", "results.gguf", *EXACT)
        assert report("compare", golden, "results.gguf", TIGHT)["passed"] is passes
        assert report("diagnose", golden, "results.gguf")["passed"] is passes


def test_a_kl_base_on_either_side_or_both(model):
    Path("text").write_text(TEXT)
    for name in ("right", "wrong"):
        flags = "-f", "text", "-c", 32, "-b", 32, "--kl-divergence-base", name
        llama("perplexity", "-m", getattr(model, name), *flags, *EXACT)
    golden = model.golden(np.reshape(model.tokens[:64], (2, 32)))
    for sides in ((golden, "right"), ("right", golden), ("right", "right")):
        assert report("compare", *sides, TIGHT)["passed"]
    for sides in ((golden, "wrong"), ("wrong", golden), ("right", "wrong")):
        assert not report("compare", *sides, TIGHT)["passed"]


def test_shards(model):
    llama("gguf-split", "--split-max-tensors", 8, model.right, "part")
    assert report("tensors", model.right, "part-00001-of-00003.gguf")["passed"]
    assert "name the first" in refusal("inspect", "part-00002-of-00003.gguf")
    Path("part-00003-of-00003.gguf").unlink()
    assert "part-00003-of-00003.gguf" in refusal("inspect", "part-00001-of-00003.gguf")


def complete(server, prompt, forced, **settings):
    grammar = "root ::= " + " ".join(f"<[{token}]>" for token in forced)
    request = {"prompt": prompt, "n_predict": len(forced), "grammar": grammar, "n_probs": 320}
    request |= {"return_tokens": True, "cache_prompt": False, **settings}
    Path("reply.json").write_bytes(post(f"{server}/completion", request))
    return "reply.json"


def test_generated_rows_count_while_the_tokens_agree(model, server):
    prompt, later = model.tokens[:9], model.tokens[9:13]
    golden = model.golden(prompt + later, {"prefill_rows": "9"})
    found = report("compare", golden, complete(server, prompt, later), TIGHT)
    assert found["passed"] and found["cases"][0]["compared_rows"] == 4
    found = report("compare", golden, complete(server, prompt, [later[0], 70, 71, 72]), TIGHT)
    assert found["passed"] and found["cases"][0]["compared_rows"] == 2
    assert any("generated token 70 at position 10" in text for text in found["warnings"])
    assert report("diagnose", golden, "reply.json")["passed"]


def test_a_reply_to_another_prompt_fails(model, server):
    golden = model.golden(model.tokens[:9])
    for prompt in (model.tokens[:5], model.tokens[:12], model.tokens[1:10]):
        assert not report("compare", golden, complete(server, prompt, [70]))["passed"]


def test_tokens_inside_a_character_have_no_entry(model, server):
    prompt = model.tokens[:9]
    later = AutoTokenizer.from_pretrained(model.right.parent)("aé€b")["input_ids"]
    golden = model.golden(prompt + later, {"prefill_rows": "9"})
    found = report(
        "compare", golden, complete(server, prompt, later, grammar='root ::= "aé€b"'), TIGHT
    )
    assert found["passed"] and found["cases"][0]["compared_rows"] == 4
    assert any("no entry for 3 rows" in text for text in found["warnings"])


def test_top_tokens_and_sampled_probabilities(model, server):
    prompt = model.tokens[:9]
    golden = model.golden(prompt)
    assert run("compare", golden, complete(server, prompt, [70], n_probs=20)).returncode == 2
    request = {"prompt": prompt, "max_tokens": 1, "logprobs": 20, "logit_bias": {"70": 100}}
    Path("v1.json").write_bytes(post(f"{server}/v1/completions", request))
    assert report("compare", golden, "v1.json", "--accept-lower-bound", TIGHT)["passed"]
    sampled = complete(server, prompt, [70], post_sampling_probs=True)
    assert "post_sampling_probs" in refusal("compare", golden, sampled)
