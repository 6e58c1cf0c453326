"""vLLM's prompt_logprobs as the port."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from command import refusal, report, run
from logits import log_softmax, make_pair, reference_kl, save, save_lines
from safetensors.numpy import load_file, save_file

TOKENS = [3, 14, 15, 92, 65, 35, 89, 79, 32]
SIDES = ("golden.safetensors", "reply.json")
ACCEPT = "--accept-lower-bound"


def prompt_of(port, k=5, tokens=TOKENS, dtype=np.float32):
    logprobs = log_softmax(port).astype(np.float32).astype(dtype)
    entries = [None]
    for row, token in zip(logprobs, tokens[1:], strict=False):
        ids = dict.fromkeys([token, *np.argsort(-row.astype(float))[:k].tolist()])
        entries.append(
            {
                str(i): {"logprob": max(float(row[i]), -9999), "rank": 1, "decoded_token": '"}'}
                for i in ids
            }
        )
    return {"prompt_logprobs": entries, "prompt_token_ids": tokens}


def chat(prompt):
    return {"id": "1", "object": "chat.completion", "choices": [{"index": 0}], **prompt}


def completions(*prompts):
    return {"id": "1", "object": "text_completion", "choices": list(prompts)}


def write(golden, *replies):
    save(SIDES[0], golden, tokens=np.array(TOKENS))
    save_lines(SIDES[1], *replies)
    return SIDES


def binned_kl(golden, port, entries):
    found = []
    for p, q, entry in zip(
        np.exp(log_softmax(golden)), np.exp(log_softmax(port)), entries[1:], strict=False
    ):
        ids = list(map(int, entry))
        p, q = np.append(p[ids], 1 - p[ids].sum()), np.append(q[ids], 1 - q[ids].sum())
        found.append((float((p * np.log(p / q)).sum()), float(p[:-1].sum())))
    return np.transpose(found)


@pytest.mark.parametrize("wrap", [chat, completions])
def test_a_bound_under_the_gate_is_inconclusive(wrap):
    golden, port = make_pair(noise=0.2)
    prompt = prompt_of(port)
    done = run(
        "compare",
        *write(golden, wrap(prompt)),
        "--json",
        "out.json",
        "--per-token",
        "rows.safetensors",
    )
    assert done.returncode == 2 and "inconclusive" in done.stderr
    assert done.stdout.startswith("INCONCLUSIVE") and "lower bound" in done.stdout
    got, rows = json.loads(Path("out.json").read_text()), load_file("rows.safetensors")
    assert (got["passed"], got["inconclusive"], got["lower_bound"]) == (False, True, True)
    kl, mass = binned_kl(golden, port, prompt["prompt_logprobs"])
    np.testing.assert_allclose(rows["kl"], [*kl, 0], 1e-2)
    np.testing.assert_allclose(rows["covered_mass"][:-1], mass, 1e-5)
    assert rows["kl_is_lower_bound"].tolist() == [True] * 8 + [False]
    assert got["cases"][0]["kl"]["covered_mass"]["min"] == pytest.approx(mass.min(), 1e-5)
    assert report("compare", *SIDES, ACCEPT)["passed"]


def test_a_bound_over_the_gate_other_tokens_and_nan_fail():
    golden, port = make_pair(noise=2)
    assert not report("compare", *write(golden, chat(prompt_of(port))))["passed"]
    assert not report(
        "compare", *write(golden, chat(prompt_of(golden, tokens=[4, *TOKENS[1:]]))), ACCEPT
    )["passed"]
    assert not report(
        "compare", *write(golden, chat(prompt_of(golden, tokens=TOKENS[:5]))), ACCEPT
    )["passed"]
    prompt = prompt_of(golden)
    prompt["prompt_logprobs"][2]["15"]["logprob"] = None
    assert not report("compare", *write(golden, chat(prompt)), ACCEPT)["passed"]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_the_bound_never_exceeds_the_full_kl(dtype):
    random, pairs, prompts = np.random.default_rng(7), [], []
    for _ in range(150):
        golden = (10 ** random.uniform(-1, 1.5) * random.standard_normal((9, 100))).astype(
            np.float32
        )
        noise = random.choice([0, 1e-5, 1e-3, 0.1, 3]) * random.standard_normal((9, 100))
        pairs.append((golden, (golden + noise).astype(np.float32)))
        prompts.append(prompt_of(pairs[-1][1], random.choice([0, 1, 5, 20, 90, 98]), dtype=dtype))
    goldens, ports = map(np.stack, zip(*pairs, strict=True))
    save(SIDES[0], goldens)
    save_lines(SIDES[1], completions(*prompts[:100]), *map(chat, prompts[100:]))
    bounds = np.array([case["kl"]["per_token"] for case in report("compare", *SIDES)["cases"]])
    full = reference_kl(goldens, ports)
    assert (bounds <= full + 1e-15).all()
    assert bounds.sum() > 0.5 * full[:, :-1].sum()


def test_the_golden_may_be_hidden_states():
    hidden, head = make_pair(vocab=16)[0] / 4, make_pair(rows=500, vocab=16, seed=1)[0] / 2
    golden = hidden.astype(np.float64) @ head.T
    port = golden + make_pair()[0] / 10
    prompt = prompt_of(port)
    write(golden, chat(prompt))
    save_file({"hidden_states": hidden}, SIDES[0])
    np.save("head.npy", head)
    got = report("compare", *SIDES, "--lm-head", "head.npy", ACCEPT)["cases"][0]["kl"]["per_token"]
    np.testing.assert_allclose(
        got[:-1], binned_kl(golden, port, prompt["prompt_logprobs"])[0], 2e-2
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda prompt: completions({"logprobs": {"tokens": ["logits"]}, **prompt}),
        lambda prompt: {"prompt": 'a "tokens": \\' * 5000, **prompt},
        lambda prompt: dict(sorted(chat(prompt).items())),
        lambda prompt: {"custom_id": "a", "response": {"body": chat(prompt)}, "error": None},
    ],
    ids=["with-logprobs", "long-first-member", "sorted", "run-batch"],
)
def test_a_reply_is_known_by_its_own_keys(wrap):
    golden, _ = make_pair()
    assert report("compare", *write(golden, wrap(prompt_of(golden))), ACCEPT)["lower_bound"]


def test_a_golden_with_the_keys_of_a_reply_is_no_reply():
    golden, _ = make_pair()
    record = {"choices": [{"text": "a" * 600}], "logits": golden.tolist()}
    assert report("compare", *write(golden, record))["passed"]
    assert report("inspect", SIDES[1])["format"] == "json"


def test_a_reply_may_list_the_whole_vocabulary():
    golden, port = make_pair(vocab=300_000, noise=0.2)
    ids = np.tile(np.arange(300_000), (8, 1))
    save(SIDES[0], golden, tokens=np.array(TOKENS))
    listed = {"tokens": np.array(TOKENS), "top_ids": ids, "top_logprobs": log_softmax(port[:-1])}
    listed["top_logprobs"] = listed["top_logprobs"].astype(np.float32)
    save_file(listed, "port.safetensors")
    got = report("compare", SIDES[0], "port.safetensors", ACCEPT)["cases"][0]["kl"]["per_token"]
    np.testing.assert_allclose(got[:-1], reference_kl(golden, port)[:-1], 1e-2)
    ids[3, -1] = 7
    save_file(listed, "port.safetensors")
    assert "lists 7 twice" in refusal("compare", SIDES[0], "port.safetensors")


@pytest.mark.parametrize(
    "reply", [{"error": {"message": "too long"}}, {"object": "error", "message": "too long"}]
)
def test_the_servers_error_is_passed_on(reply):
    assert "with an error: too long" in refusal("compare", *write(make_pair()[0], reply))


def test_refusals():
    golden, _ = make_pair()
    prompt = prompt_of(golden)
    without_ids = chat({"prompt_logprobs": prompt["prompt_logprobs"]})
    assert '"return_token_ids": true' in refusal("compare", *write(golden, without_ids))
    assert '"prompt_logprobs": 20' in refusal("compare", *write(golden, chat({})))
    shifted = {**prompt, "prompt_token_ids": [*TOKENS[1:], 1]}
    assert "entry 1" in refusal("compare", *write(golden, chat(shifted)))
    assert "--atol" in refusal("compare", *write(golden, chat(prompt)), "--atol", 1)
    assert "only be the port" in refusal("compare", *SIDES[::-1])
    prompt["prompt_logprobs"][1]["14"]["logprob"] = 12.5
    assert "not log-probabilities" in refusal("compare", *write(golden, chat(prompt)))
