"""`diagnose` lists each edit between two prompts."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import refusal, report, run
from safetensors.numpy import save_file

SIDES = ("golden.safetensors", "port.safetensors")
START, END, IMAGE, VIDEO = 60, 61, 62, 63
PIECES = [*"0123456789.<>ab", "ab", "Ġseconds", "Ċ", "Ġ", "<|im_start|>", "\x1b[2J"]
IDS = {piece: index for index, piece in enumerate(PIECES)}
NEWLINE, TURN = IDS["Ċ"], IDS["<|im_start|>"]
WITH_TEXT = ("--tokenizer", "tokenizer.json")


def write(golden, port):
    model = {"type": "BPE", "vocab": IDS, "merges": []}
    Path("tokenizer.json").write_text(
        json.dumps({"model": model, "decoder": {"type": "ByteLevel"}})
    )
    for path, tokens in zip(SIDES, (golden, port), strict=True):
        arrays = {"tokens": np.array(tokens), "layer": np.ones((len(tokens), 4), np.float32)}
        save_file(arrays, path, {"vision_token_ids": f"{START},{END},{IMAGE},{VIDEO}"})


def diagnose(golden, port, *flags):
    write(golden, port)
    got = report("diagnose", *SIDES, *flags)
    assert got["stage"] == "tokens"
    return got


def causes(got):
    return [(cause["id"], cause["value"]) for cause in got["causes"]]


def texts(got):
    return [(edit["golden"]["text"], edit["port"]["text"]) for edit in got["edits"]]


def spelt(*pieces):
    return [IDS[piece] for piece in pieces]


def video(*times):
    frame = [START, *[VIDEO] * 6, END]
    return [i for time in times for i in (*spelt("<", *time, "Ġseconds", ">"), *frame)]


def white_space():
    turn = [TURN, *spelt("a", "b"), NEWLINE]
    return diagnose([*turn, TURN], [NEWLINE, *turn, NEWLINE, NEWLINE, TURN], *WITH_TEXT)


def timestamps():
    return diagnose(video("0.2", "1.2", "2.2"), video("3.8", "18.8", "33.8"), *WITH_TEXT)


def boundaries():
    return diagnose([TURN, IDS["ab"], NEWLINE], [TURN, *spelt("a", "b"), NEWLINE], *WITH_TEXT)


def test_newlines_of_a_template():
    got = white_space()
    assert causes(got) == [("template-whitespace", 3)]
    assert texts(got) == [("", "\n"), ("", "\n\n")]
    assert got["edits"][1] == {
        "golden": {"position": 4, "ids": [], "text": ""},
        "port": {"position": 5, "ids": [NEWLINE] * 2, "text": "\n\n"},
    }
    shown = run("diagnose", *SIDES, *WITH_TEXT, "--html", "page.html").stdout
    assert 'at 0, the port adds "\\n" [17]\n' in shown and "2 separate edits" in shown
    assert "at 4, the port adds" in Path("page.html").read_text()


def test_a_leading_newline_is_no_bos():
    got = diagnose([TURN, 13], [NEWLINE, TURN, 13], *WITH_TEXT)
    assert causes(got) == [("template-whitespace", 1)]


def test_timestamps_change_as_whole_numbers():
    got = timestamps()
    assert texts(got) == [("0.2", "3.8"), ("1.2", "18.8"), ("2.2", "33.8")]
    assert causes(got) == [("video-timestamps", 15)]
    shifted = diagnose(video("0.2", "1.2"), video("5.2", "6.2"), *WITH_TEXT)
    assert causes(shifted) == [("video-timestamps", None)] and shifted["causes"][0]["probable"]


def test_other_numbers_are_no_timestamps():
    got = diagnose([*video("0.2"), *spelt(*"12a")], [*video("3.8"), *spelt(*"13a")], *WITH_TEXT)
    assert texts(got) == [("0.2", "3.8"), ("12", "13")] and not got["causes"]


def test_a_long_run_of_placeholders_is_one_edit():
    golden, port = [START, *[IMAGE] * 900, END, 13, 14], [START, *[IMAGE] * 4000, END, 13, 13]
    assert texts(diagnose(golden, port)) == [(None, None)] * 2
    assert "at 1, 900 x [62] became 4000 x [62]\n" in run("diagnose", *SIDES).stdout


def longest_common(golden, port):
    lengths = np.zeros((len(golden) + 1, len(port) + 1), int)
    for i, j in np.ndindex(len(golden), len(port)):
        equal = golden[i] == port[j]
        lengths[i + 1, j + 1] = max(lengths[i, j] + equal, lengths[i, j + 1], lengths[i + 1, j])
    return lengths[-1, -1]


def apply_edits(golden, edits):
    tokens = list(golden)
    for edit in edits:
        at, removed = edit["port"]["position"], edit["golden"]["ids"]
        assert golden[edit["golden"]["position"] :][: len(removed)] == removed
        tokens[at : at + len(removed)] = edit["port"]["ids"]
    return tokens


@pytest.mark.parametrize("seed", range(20))
def test_the_edits_are_the_fewest_that_give_the_port(seed):
    random = np.random.default_rng(seed)
    golden, port = (
        [first, *random.integers(1, 5, random.integers(30)).tolist()] for first in (1, 2)
    )
    edits = diagnose(golden, port)["edits"]
    assert apply_edits(golden, edits) == port
    kept = len(golden) - sum(len(edit["golden"]["ids"]) for edit in edits)
    assert kept == longest_common(golden, port)


def test_unrelated_prompts_get_one_edit_and_a_short_report():
    golden, port = [1, *range(100, 900), 2], [1, *range(1000, 1700), 2]
    edits = diagnose(golden, port)["edits"]
    assert len(edits) == 1 and apply_edits(golden, edits) == port
    assert "107] and 792 more became" in run("diagnose", *SIDES).stdout
    write(range(100, 160), [i + 1000 * (i % 2) for i in range(100, 160)])
    assert "and 22 more, which --json lists" in run("diagnose", *SIDES).stdout


def test_a_tokens_text_cannot_steer_the_terminal():
    write([13, 14], [13, IDS["\x1b[2J"]])
    shown = run("diagnose", *SIDES, *WITH_TEXT).stdout
    assert "\x1b" not in shown and '"\\x1b[2J"' in shown
    assert "absent.json" in refusal("diagnose", *SIDES, "--tokenizer", "absent.json")
