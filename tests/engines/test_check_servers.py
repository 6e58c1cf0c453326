"""`check` against mock servers on loopback, which answer from Hugging Face's own model."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from engines import save_llama

import logitcheck

KEY = "secret-key-123"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return folder, save_llama(folder)


def rows_of(model, tokens, top):
    logits = model(torch.tensor([tokens])).logits[0].detach()
    values, ids = logits.log_softmax(-1).topk(logits.shape[-1] if top < 0 else top)
    return [list(zip(*row, strict=True)) for row in zip(ids.tolist(), values.tolist(), strict=True)]


def vllm_reply(model, body):
    choices = []
    for index, tokens in enumerate(body["prompt"]):
        top, whole = body["prompt_logprobs"], rows_of(model, tokens, -1)[:-1]
        rows = [
            [(token, dict(row)[token]), *(row if top < 0 else row[:top])]
            for row, token in zip(whole, tokens[1:], strict=True)
        ]
        entries = [{str(token): {"logprob": value} for token, value in row} for row in rows]
        choices.append(
            {"index": index, "prompt_token_ids": tokens, "prompt_logprobs": [None, *entries]}
        )
    return {"choices": choices}


def sglang_reply(model, body):
    def reply(tokens):
        rows = rows_of(model, tokens, body["top_logprobs_num"])[:-1]
        own = [[dict(row)[token], token, None] for row, token in zip(rows, tokens[1:], strict=True)]
        lists = [[[value, token, None] for token, value in row] for row in rows]
        meta = {
            "prompt_tokens": len(tokens),
            "input_token_logprobs": [[None, tokens[0], None], *own],
            "input_top_logprobs": [None, *lists],
        }
        return {"text": "", "prompt_token_ids": tokens, "meta_info": meta}

    return [reply(tokens) for tokens in body["input_ids"]]


def trtllm_reply(model, body):
    logits = [model(torch.tensor([tokens])).logits[0].tolist() for tokens in body["prompt"]]
    return {"choices": [{"index": i, "context_logits": rows} for i, rows in enumerate(logits)]}


@contextmanager
def server(owner, answer):
    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.reply(200, {"version": "1.2", "data": [{"id": "m", "owned_by": owner}]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(*answer(body, self.headers))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}"
        listener.shutdown()


@pytest.mark.parametrize(
    ("owner", "reply"),
    [("vllm", vllm_reply), ("sglang", sglang_reply), ("tensorrt_llm", trtllm_reply)],
)
def test_the_whole_vocabulary_passes(served, owner, reply):
    folder, model = served
    with server(owner, lambda body, _: (200, reply(model, body))) as url:
        result = logitcheck.check(
            folder, url, probes="short-text,padded-batch", precision="float32"
        )
    assert result.passed and result.report["engine"]["version"] == "1.2", result
    assert [probe["kl"]["total"] < 1e-8 for probe in result.report["probes"]] == [True, True]


def test_top_tokens_are_a_lower_bound(served):
    def answer(body, _):
        is_refused = body["prompt_logprobs"] < 0
        return (400, {"error": "too many"}) if is_refused else (200, vllm_reply(served[1], body))

    with server("vllm", answer) as url:
        result = logitcheck.check(served[0], url, probes="short-text")
        assert not result and "--accept-lower-bound" in result.obstacle
        assert result.report["probes"][0]["lower_bound"]
        assert logitcheck.check(served[0], url, probes="short-text", accept_lower_bound=True)


def test_a_refusal_has_the_servers_words_and_not_the_key(served, monkeypatch):
    monkeypatch.setenv("LOGITCHECK_API_KEY", KEY)
    with (
        server(
            "vllm", lambda _, headers: (401, {"error": f"bad {headers['Authorization']}"})
        ) as url,
        pytest.raises(logitcheck.Error, match=r"answered 401.*bad Bearer \[the API key\]"),
    ):
        logitcheck.check(served[0], url, probes="short-text")
    with pytest.raises(logitcheck.Error, match="Connection refused") as refused:
        logitcheck.check(served[0], url.replace("//", "//user:password@"), probes="short-text")
    assert "password" not in str(refused.value)
