"""Replies of SGLang, trtllm-serve and vLLM's generated rows, built from their sources' layouts."""

import numpy as np
import pytest
from command import refusal, report, run
from logits import log_softmax, make_pair, reference_kl, save, save_lines

TOKENS = [3, 14, 15, 92, 65, 35, 89, 79, 32]
GOLDEN, CLOSE = make_pair(vocab=100, noise=0.05)
WRONG = make_pair(vocab=100, noise=2)[1]
ACCEPT = "--accept-lower-bound"


def tops(logits, k):
    rows = log_softmax(logits).astype(np.float32)
    return [{int(i): float(row[i]) for i in np.argsort(-row)[:k]} for row in rows]


def sides(*replies, prefill=None, tokens=TOKENS, **metadata):
    metadata |= {"prefill_rows": str(prefill)} if prefill else {}
    golden = save("golden.safetensors", GOLDEN, metadata, tokens=np.array(tokens))
    return golden, save_lines("reply.json", *replies)


def compared(*replies, flags=(ACCEPT,), **options):
    found = report("compare", *sides(*replies, **options), *flags)
    return found["passed"], np.flatnonzero(found["cases"][0]["kl"]["per_token"]).tolist()


def sglang(logits, k=10, start=0, prompt=6, tokens=TOKENS):
    everything, listed = tops(logits, 100), tops(logits, k)
    own = [[None, tokens[0], None]] + [
        [row[i], i, None] for row, i in zip(everything, tokens[1:], strict=False)
    ]
    top = [None] + [[[value, i, None] for i, value in row.items()] for row in listed[:-1]]
    own[start][0] = top[start] = None
    scores = {"input_token_logprobs": own[start:prompt], "input_top_logprobs": top[start:prompt]}
    scores |= {"output_token_logprobs": own[prompt:], "output_top_logprobs": top[prompt:]}
    return {
        "text": "",
        "output_ids": tokens[prompt:],
        "meta_info": {"prompt_tokens": prompt, **scores},
    }


def test_sglangs_prompt_and_generated_rows():
    assert compared(sglang(CLOSE), prefill=6) == (True, list(range(8)))
    assert compared([sglang(CLOSE, start=3)], prefill=6) == (True, list(range(3, 8)))
    assert compared(sglang(CLOSE, prompt=9)) == (True, list(range(8)))
    assert not compared(sglang(WRONG), prefill=6)[0]
    assert not compared(sglang(CLOSE, tokens=[3, 1, *TOKENS[2:]]), prefill=6)[0]
    assert report("inspect", "reply.json")["format"] == "sglang"


def test_sglangs_placeholders_have_no_value_of_their_own():
    reply = sglang(CLOSE, tokens=[3, 14, 0, *TOKENS[3:]])
    reply["meta_info"]["input_token_logprobs"][2][0] = -0.01
    assert compared(reply, prefill=6, vision_token_ids="15,15,15,15")[0]


def vllm(logits, k=10, prompt=6, tokens=TOKENS, echo=False):
    rows = [{f"token_id:{i}": value for i, value in row.items()} for row in tops(logits, k)]
    listed = [None, *rows[:-1]] if echo else rows[prompt - 1 : -1]
    logprobs = {"tokens": ["a"] * len(listed), "top_logprobs": listed}
    return {"prompt_token_ids": tokens[:prompt], "token_ids": tokens[prompt:], "logprobs": logprobs}


def test_vllms_generated_rows_end_where_the_tokens_part():
    assert compared({"choices": [vllm(CLOSE)]}, prefill=6) == (True, [5, 6, 7])
    assert compared({"choices": [vllm(CLOSE, echo=True)]}, prefill=6) == (True, list(range(8)))
    strayed = vllm(np.vstack([CLOSE[:7], WRONG[7:]]), tokens=[*TOKENS[:7], 1, 2])
    assert compared({"choices": [strayed]}, prefill=6) == (True, [5, 6])
    # Without decoded rows the golden's tokens are all prompt, and must all be sent.
    assert not compared({"choices": [strayed]})[0]


def test_generated_tokens_are_known_by_their_spelling_or_refused():
    choice = vllm(CLOSE, tokens=[*TOKENS[:6], 1, 2, 3]) | {"token_ids": None}
    assert "ids for the tokens that it generated" in refusal(
        "compare", *sides({"choices": [choice]})
    )
    for tokens, passes in ((TOKENS[6:], True), ([1, 2, 3], False)):
        choice["logprobs"]["tokens"] = [f"token_id:{i}" for i in tokens]
        assert compared({"choices": [choice]})[0] == passes


def test_an_echo_of_the_prompt_alone():
    choice = vllm(CLOSE, prompt=9, echo=True) | {"token_ids": [7]}
    assert compared({"choices": [choice]}) == (True, list(range(8)))


def test_a_dump_may_have_a_replys_keys():
    path = save_lines("dump.jsonl", {"custom_id": "a", "tokens": [1, 2], "layers.0": [[0.5]]})
    assert (
        report("inspect", path)["format"]
        == report("inspect", save_lines("x", {"a": [1]}))["format"]
    )
    assert "an error: busy" in refusal("inspect", save_lines("reply.json", {"error": "busy"}))


def test_several_choices_of_each_prompt_are_one_case():
    choices = [vllm(CLOSE), vllm(WRONG), vllm(WRONG), vllm(CLOSE)]
    golden = save(
        "golden.safetensors",
        np.stack([GOLDEN] * 2),
        {"prefill_rows": "6"},
        tokens=np.array([TOKENS] * 2),
    )
    reply = save_lines("reply.json", {"choices": choices, "usage": {"prompt_tokens": 12}})
    assert [case["passed"] for case in report("compare", golden, reply, ACCEPT)["cases"]] == [
        True,
        False,
    ]


@pytest.mark.parametrize("are_logits", [False, True])
def test_the_whole_vocabulary_is_exact_and_can_pass(are_logits):
    rows = [dict(enumerate(row)) for row in CLOSE.tolist()] if are_logits else tops(CLOSE, 100)
    entries = [None] + [{i: {"logprob": value} for i, value in row.items()} for row in rows[:-1]]
    reply = {"prompt_logprobs": entries, "prompt_token_ids": TOKENS}
    found = report("compare", *sides(reply), "--strict")
    assert found["passed"] and not found["lower_bound"]
    np.testing.assert_allclose(
        found["cases"][0]["kl"]["per_token"][:-1], reference_kl(GOLDEN, CLOSE)[:-1], 1e-3
    )
    if not are_logits:
        del entries[4][next(i for i in entries[4] if i != TOKENS[4])]
        assert run("compare", *sides(reply)).returncode == 2


def chat(logits, spell, own=-9999.0):
    top = [{"token": spell(i), "logprob": value} for i, value in tops(logits, 10)[-1].items()]
    content = [{"token": spell(99), "logprob": own, "top_logprobs": top}]
    choice = {"message": {"content": "a"}, "logprobs": {"content": content}}
    return {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}


def test_an_openai_style_reply_needs_ids():
    assert compared(chat(CLOSE, "token_id:{}".format)) == (True, [8])
    assert not compared(chat(CLOSE, "token_id:{}".format, own=float("nan")))[0]
    assert "must give token ids" in refusal("compare", *sides(chat(CLOSE, str)))


def test_trtllm_serves_context_logits():
    for logits, passes in ((CLOSE, True), (WRONG, False)):
        reply = {"choices": [{"index": 0, "context_logits": logits.tolist(), "token_ids": [1]}]}
        assert compared(reply, flags=()) == (passes, list(range(9)))
    assert "return_context_logits" in refusal(
        "compare", *sides({"choices": [{"context_logits": None}]})
    )


@pytest.mark.parametrize("error", ["too long", {"error": {"message": "too long"}}])
def test_a_failed_line_of_a_batch(error):
    line = {"custom_id": "1", "response": {"status_code": 400, "body": None}, "error": error}
    assert "with an error: too long" in refusal("compare", *sides(line))


def test_a_converted_reply_means_the_same():
    golden, reply = sides(sglang(CLOSE, start=3), prefill=6)
    report("convert", reply, "reply.safetensors")
    first, second = (
        report("compare", golden, port, ACCEPT)["cases"] for port in (reply, "reply.safetensors")
    )
    assert first == second
