"""The command as a new user meets it."""

import os
import re
import sys

import numpy as np
import pytest
from command import refusal, run
from safetensors.numpy import save_file

import logitcheck
from logitcheck.engines import _table
from logitcheck.golden import _options

WITHOUT_PYTHON = {"env": os.environ | {"LOGITCHECK_PYTHON": "/absent"}}


def help_on(*words):
    done = run("help", *words, **WITHOUT_PYTHON)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_command_has_help_without_python():
    commands = re.findall(r"^  (\w+)", help_on(), re.MULTILINE)
    assert {"check", "golden", "record"} <= set(commands)
    for command in commands:
        assert help_on(command).startswith(f"usage: logitcheck {command}")
        assert help_on(command) == run(command, "--help", **WITHOUT_PYTHON).stdout


def test_help_and_python_know_the_same_flags_and_engines():
    flags = set(_options._make_parser()._option_string_actions) - {"-h", "--help", "-o"}
    assert set(re.findall(r"^  (--\S+)", help_on("golden"), re.MULTILINE)) == flags
    listed = re.findall(r"^  ([a-z][a-z.]+)", help_on("engines"), re.MULTILINE)
    assert set(listed) == set(_table._ENGINES) - {"https"}


def test_help_lists_the_probes():
    from logitcheck._check._probes import IMAGE_PROBES, TEXT_PROBES

    assert all(name in help_on("check") for name in (*TEXT_PROBES, *IMAGE_PROBES))


def test_the_topics_list_what_there_is():
    assert "qwen3-vl" in help_on("models") and "GGUF" in help_on("formats")
    assert [line.split()[0] for line in help_on("causes").splitlines()] == [
        cause.id for cause in logitcheck.causes()
    ]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("comapre a b", "did you mean compare?"),
        ("help diagnos", "did you mean diagnose?"),
        ("frobnicate", "--help lists them"),
        ("check m --engin vllm", "did you mean --engine?"),
        ("golden --model_idd m", "did you mean --model-id?"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(words, hint):
    assert hint in refusal(*words.split(), env=os.environ | {"LOGITCHECK_PYTHON": sys.executable})


def test_many_failing_tensors_do_not_flood_the_terminal():
    for path, value in (("a.safetensors", 1), ("b.safetensors", 2)):
        names = [f"t{i}.w" for i in range(100_000)] + [f"{path}{i}" for i in range(1000)]
        save_file({name: np.full(1, value, np.float32) for name in names}, path)
    done = run("tensors", "a.safetensors", "b.safetensors")
    assert done.returncode == 1 and "100000 failing" in done.stdout
    assert len(done.stdout.splitlines()) < 150


def test_an_error_names_an_option_as_its_caller_spells_it():
    np.save("x.npy", np.eye(3))
    assert "--token-size must be" in refusal("compare", "x.npy", "x.npy", "--token-size=0")
    with pytest.raises(logitcheck.Error, match=r"^`token_size` must be"):
        logitcheck.compare("x.npy", "x.npy", token_size=0)
