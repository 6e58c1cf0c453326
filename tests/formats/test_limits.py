"""Each documented limit is refused by name, in less memory than honouring the file would take."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, refusal, run

TOO_LONG = 100_000_001
KEY = "k" * 1023


def capped(*arguments, megabytes=200):
    return f"--as={megabytes << 20}", COMMAND, *arguments, "--threads", 1


def nested(depth, key="key_of_a", value=1):
    return {key: nested(depth - 1, key, value)} if depth else value


def as_json(value):
    return json.dumps(value).encode()


def reply(longest):
    entries = [None, dict.fromkeys(range(longest), 0), *[{1: 0}] * 127]
    return as_json({"prompt_logprobs": entries, "prompt_token_ids": [1] * 129})


EDGES = {
    "rank limit of 8": (lambda rank: as_json(np.ones([1] * rank).tolist()), 8),
    "nesting limit of 64": (lambda depth: as_json(nested(depth, "layer_7")), 64),
    "name limit of 512": (lambda length: as_json(nested(1, "k" * length, {"x": 1})), 512),
    "limit of 64 times": (reply, 127),
    "itself or exceeds the nesting": (lambda depth: pickle.dumps(nested(depth)), 64),
    "limit of 1023": (lambda length: pickle.dumps({"k" * length: 1}), 1023),
    "limit of 4095": (lambda last: pickle.dumps(nested(3, KEY, {"a": {"k" * last: 1}})), 1021),
}


@pytest.mark.parametrize("cause", EDGES)
def test_both_sides_of_a_limit(cause):
    write, largest = EDGES[cause]
    Path("in").write_bytes(write(largest))
    assert run(*capped("inspect", "in"), program="prlimit").returncode == 0
    Path("in").write_bytes(write(largest + 1))
    assert cause in refusal(*capped("inspect", "in"), program="prlimit")


@pytest.mark.parametrize(
    ("start", "size", "command"),
    [
        (struct.pack("<Q", TOO_LONG) + b"{", TOO_LONG + 8, "inspect in"),
        (b"\x93NUMPY\2\0" + struct.pack("<I", TOO_LONG), TOO_LONG + 12, "inspect in"),
        (b"1," * 300, TOO_LONG, "compare x.npy x.npy --tokens in"),
        (b"{", TOO_LONG, "compare x.npy x.npy --tokenizer in"),
    ],
    ids=["safetensors", "npy", "tokens", "tokenizer"],
)
def test_long_text(start, size, command):
    np.save("x", np.ones((1, 2)))
    with open("in", "wb") as file:
        file.write(start)
        file.truncate(size)
    assert "limit of 100 MB" in refusal(*capped(*command.split(), megabytes=90), program="prlimit")


def test_many_objects_in_a_pickle():
    Path("in").write_bytes(b"\x80\4(" + b"]" * 5_000_000 + b"t.")
    assert "limit of 200 MB" in refusal(*capped("inspect", "in", megabytes=400), program="prlimit")


def test_a_header_that_outgrows_the_memory_is_not_called_invalid():
    header = b'{"x":[' + b"0," * 2_000_000 + b"0]}"
    Path("in").write_bytes(struct.pack("<Q", len(header)) + header)
    assert "out of memory" in refusal(*capped("inspect", "in", megabytes=90), program="prlimit")
