"""A server at a URL: vLLM, SGLang, trtllm-serve or llama-server. The library reads its replies."""

from __future__ import annotations

import base64
import json
import mimetypes
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._dump import Dump, load_cases
from .._errors import Error
from ._engine import Engine, Prompt, Settings, Unsupported
from ._imports import need
from ._session import API_KEY

# By `owned_by` in /v1/models.
_NAMES = {
    "llamacpp": "llama-server",
    "vllm": "vllm",
    "sglang": "sglang",
    "tensorrt_llm": "trtllm-serve",
}
_TOP = 20  # what servers allow by default
_LAST_ROWS = 16
_MOST_ENTRIES = 2_500_000  # in one reply, at about 100 bytes each
_MESSAGE_BYTES = 600
# As chat templates write one. llama-server adds the tokens around it.
_PICTURE = re.compile(
    r"<\|vision_start\|><\|image_pad\|><\|vision_end\|>|<image>|<start_of_image>|<IMG_CONTEXT>|\[IMG\]"
)


class _Refusal(Error):
    """The server has answered, with an error."""


def _base64(path: str) -> str:
    return base64.b64encode(Path(path).read_bytes()).decode()


def _data_url(path: str) -> str:
    return f"data:{mimetypes.guess_type(path)[0] or 'image/png'};base64,{_base64(path)}"


def _joined(replies: Sequence[Dump], first_row: int) -> dict[str, Any]:
    """Replies whose rows follow each other."""
    width = min(reply["top_ids"].shape[1] for reply in replies)
    names = ("top_ids", "top_logprobs")
    rows = {name: np.concatenate([reply[name][:, :width] for reply in replies]) for name in names}
    kept = {key: text for key, text in replies[0].metadata.items() if key == "softmax"}
    return rows | kept | {"first_row": str(first_row)}


class Server(Engine):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._httpx = need("httpx", "httpx")
        url = settings.argument.rstrip("/").removesuffix("/v1")
        self._shown = re.sub(r"//[^/]*@", "//", url)  # without a password
        key = os.environ.get(API_KEY, "").strip()
        if not key.isascii() or not key.isprintable():
            raise Error(f"{API_KEY} holds characters that no header can")
        self._client = self._httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=0.9 * settings.timeout,
        )
        try:
            served = self._get("/v1/models")["data"][0]
            self.name, self._model = _NAMES[served["owned_by"]], served["id"]
        except (LookupError, TypeError):
            raise Error(f"{self._shown} is none of {', '.join(_NAMES.values())}") from None
        self.precision = settings.precision or "bfloat16"
        self.untested = ["layers and pixels, which a server does not show"]
        self._top: int | None = None  # how many tokens it lists, once that is known
        if self.name == "llama-server":
            self._open_llama(served)
        else:
            path = "/get_server_info" if self.name == "sglang" else "/version"
            self.version = str(self._get(path).get("version", self.version))
            self.takes_images = self.name != "trtllm-serve"

    def _open_llama(self, served: dict[str, Any]) -> None:
        properties = self._get("/props")
        self.version = str(properties.get("build_info", self.version))
        self.takes_images = bool(properties.get("modalities", {}).get("vision"))
        self.activation_type = "int8"
        if self.takes_images:
            self.untested = [*self.untested, "its tokens beside pictures, except for their number"]
        self.decodes, self._top = True, served["meta"]["n_vocab"]
        self._marker = properties.get("media_marker", "<__media__>")

    def _send(self, path: str, body: Any = None) -> bytes:
        try:
            reply = self._client.request("GET" if body is None else "POST", path, json=body)
        except self._httpx.HTTPError as error:
            raise Error(f"{self._shown}{path}: {type(error).__name__}: {error}") from None
        if not reply.is_success:
            said = " ".join(reply.text.split())
            # It may echo the key, and one that is cut in two would escape the session's filter.
            said = said.replace(os.environ.get(API_KEY, "").strip() or "\0", "[the API key]")
            raise _Refusal(
                f"{self._shown}{path} answered {reply.status_code}: {said[:_MESSAGE_BYTES]}"
            )
        return bytes(reply.content)

    def _get(self, path: str) -> Any:
        try:
            return json.loads(self._send(path))
        except ValueError:
            raise Error(f"{self._shown}{path}: the reply is not JSON") from None

    def _post(self, path: str, **body: Any) -> list[Dump]:
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            file.write(self._send(path, body))
            file.flush()
            try:
                return load_cases(file.name)
            except Error as error:
                raise Error(error.args[0].replace(file.name, self._shown + path)) from None

    def _llama_rows(self, prompt: Any, forced: Sequence[int]) -> Dump:
        """It lists only generated rows, so a grammar makes it generate the golden's tokens."""
        grammar = "root ::= " + " ".join([*(f"<[{token}]>" for token in forced), '"a"'])
        (reply,) = self._post(
            "/completion",
            prompt=prompt,
            grammar=grammar,
            n_predict=len(forced) + 1,
            n_probs=self._top,
            temperature=0,
            return_tokens=True,
            cache_prompt=False,
        )
        if reply["tokens"][-len(forced) - 1 : -1].tolist() != list(forced):
            raise Error(f"{self._shown} did not generate the tokens that its grammar asked for")
        return reply

    def _run_llama(self, prompt: Prompt) -> Mapping[str, Any]:
        tokens, last = prompt.tokens.tolist(), prompt.prefill - 1
        if prompt.images:
            # Only text can go with pictures, so its own tokenizer runs, and gives just a count.
            text = _PICTURE.sub(lambda _: self._marker, prompt.metadata["formatted_prompt"])
            media = {"prompt_string": text, "multimodal_data": [*map(_base64, prompt.images)]}
            reply = self._llama_rows(media, tokens[prompt.prefill :])
            has_counted_alike = int(reply.metadata["prompt_tokens"]) == prompt.prefill
            return _joined([reply], last) if has_counted_alike else reply
        first = max(last - _LAST_ROWS + 1, 0)
        replies = [self._llama_rows(tokens[: row + 1], []) for row in range(first, last)]
        replies.append(self._llama_rows(tokens[: last + 1], tokens[last + 1 :]))
        return _joined(replies, first)

    def _ask_vllm(self, prompts: Any, **rows: int) -> list[Dump]:
        """`prompts` are lists of tokens, or one chat."""
        ids = {"return_token_ids": True, "return_tokens_as_token_ids": True}
        body = {"model": self._model, "max_tokens": 1, "temperature": 0, **ids, **rows}
        if isinstance(prompts, list):
            return self._post("/v1/completions", prompt=prompts, **body)
        if "logprobs" in rows:
            body |= {"logprobs": True, "top_logprobs": rows["logprobs"]}
        return self._post("/v1/chat/completions", messages=[prompts], **body)

    def _ask_sglang(self, first: int, top: int, **prompt: Any) -> list[Dump]:
        return self._post(
            "/generate",
            **prompt,
            return_logprob=True,
            logprob_start_len=first,
            top_logprobs_num=top,
            return_prompt_token_ids=True,
            sampling_params={"temperature": 0, "max_new_tokens": 1},
        )

    def _ask(self, prompts: Sequence[Prompt], top: int) -> list[Any]:
        """All rows where their lists are small enough, and otherwise the last ones."""
        prompt, tokens = prompts[0], [each.tokens.tolist() for each in prompts]
        first = max(len(tokens[0]) - _LAST_ROWS, 0)
        takes_all = len(tokens[0]) * top <= _MOST_ENTRIES or len(prompts) > 1
        if self.name == "sglang":
            given: dict[str, Any] = {"input_ids": tokens}
            if prompt.images:
                pictures = [*map(_data_url, prompt.images)]
                given = {"text": prompt.metadata["formatted_prompt"], "image_data": pictures}
            return self._ask_sglang(0 if takes_all else first, top, **given)
        top = top if top == _TOP else -1
        if prompt.images:
            content = [
                {"type": "image_url", "image_url": {"url": _data_url(x)}} for x in prompt.images
            ]
            text = {"type": "text", "text": prompt.metadata["prompt"]}
            rows = {"prompt_logprobs" if takes_all else "logprobs": top}
            return self._ask_vllm({"role": "user", "content": [*content, text]}, **rows)
        if takes_all:
            return self._ask_vllm(tokens, prompt_logprobs=top)
        ends = range(first + 1, len(tokens[0]) + 1)
        return [
            _joined([self._ask_vllm([tokens[0][:end]], logprobs=top)[0] for end in ends], first)
        ]

    def run_batch(self, prompts: Sequence[Prompt]) -> Any:
        if self.name == "llama-server":
            raise Unsupported("it gives no rows of a batch's prompts")
        if self.name == "trtllm-serve":
            tokens = [prompt.tokens.tolist() for prompt in prompts]
            body = {"model": self._model, "max_tokens": 1, "return_context_logits": True}
            return self._post("/v1/completions", prompt=tokens, **body)
        if self._top is None:
            self._top = int(prompts[0].metadata.get("vocab_size", _TOP))
            try:
                return self._ask(prompts, self._top)
            except _Refusal:  # Any other reason than the size will come again.
                self._top = _TOP
        return self._ask(prompts, self._top)

    def run(self, prompt: Prompt) -> Mapping[str, Any]:
        if self.name == "llama-server":
            return self._run_llama(prompt)
        dump: Mapping[str, Any] = self.run_batch([prompt])[0]
        return dump
