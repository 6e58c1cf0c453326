"""llama.cpp's KL base files, written here from the description of the format."""

import struct
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report
from logits import log_softmax, make_pair, save

LOGITS = make_pair(rows=24, vocab=501)[0].reshape(2, 12, 501)
TOKENS = np.arange(24, dtype=np.int32).reshape(2, 12)
STORED = slice(6, 11)


def write_base(logits):
    parts = [b"_logits_", struct.pack("<3i", 12, 501, 2), TOKENS.tobytes()]
    for row in log_softmax(logits[:, STORED]).reshape(-1, 501):
        floor = max(row.min(), row.max() - 16)
        scale = (row.max() - floor) / 65535
        steps = np.rint(np.maximum(row - floor, 0) / scale).astype("<u2")
        parts += [struct.pack("<2f", scale, floor), steps.tobytes(), b"\0\0"]
    Path("base").write_bytes(b"".join(parts))
    return "base"


def passes(port_logits, golden=LOGITS, **others):
    port = save("p", port_logits, **others)
    return report("compare", write_base(golden), port, "--max_kl_div", "1e-5")["passed"]


@pytest.mark.parametrize("rows", [slice(None), STORED])
def test_rows_line_up(rows):
    assert passes(LOGITS[:, rows])
    assert passes(LOGITS[:, rows], tokens=TOKENS)
    assert passes(LOGITS[:, rows], tokens=TOKENS[:, rows])
    assert not passes(np.roll(LOGITS, 1, 1)[:, rows])


def test_wrong_context_and_missing_rows_fail():
    assert not passes(LOGITS, tokens=np.where(TOKENS == 2, 99, TOKENS))
    assert not passes(LOGITS[:, :10])
    assert not passes(LOGITS[:, :3])


def test_narrow_rows_keep_their_minimum():
    assert passes(LOGITS / 100, LOGITS / 100)


def test_probability_on_a_clipped_token_fails():
    port = LOGITS.copy()
    port[0, 7, port[0, 7].argmin()] = port[0, 7].max()
    assert not passes(port)


def test_diagnose_takes_floored_tokens_as_compare_does():
    port = save("p", LOGITS, tokens=TOKENS)
    assert report("diagnose", write_base(LOGITS), port)["passed"]
    assert report("diagnose", port, "base")["passed"]


def test_truncated():
    content = Path(write_base(LOGITS)).read_bytes()
    Path("base").write_bytes(content[:-1])
    assert "truncated" in refusal("compare", "base", "base")
