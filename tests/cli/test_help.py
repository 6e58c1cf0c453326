"""The command as a new user meets it."""

import re

import numpy as np
import pytest
from command import WITHOUT_PYTHON, help_on, refusal, run
from safetensors.numpy import save_file


def test_every_command_has_help_without_python():
    commands = re.findall(r"^  (\w+)", help_on(), re.MULTILINE)
    assert {"check", "golden", "record"} <= set(commands)
    for command in commands:
        assert help_on(command).startswith(f"usage: logitcheck {command}")
        assert help_on(command) == run(command, "--help", **WITHOUT_PYTHON).stdout


def test_the_topics_list_what_there_is():
    assert "qwen3-vl" in help_on("models") and "GGUF" in help_on("formats")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("comapre a b", "did you mean compare?"),
        ("help diagnos", "did you mean diagnose?"),
        ("frobnicate", "--help lists them"),
        ("check m --engin vllm", "did you mean --engine?"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(words, hint):
    assert hint in refusal(*words.split(), **WITHOUT_PYTHON)


def test_many_failing_tensors_do_not_flood_the_terminal():
    for path, value in (("a.safetensors", 1), ("b.safetensors", 2)):
        names = [f"t{i}.w" for i in range(100_000)] + [f"{path}{i}" for i in range(1000)]
        save_file({name: np.full(1, value, np.float32) for name in names}, path)
    done = run("tensors", "a.safetensors", "b.safetensors")
    assert done.returncode == 1 and "100000 failing" in done.stdout
    assert len(done.stdout.splitlines()) < 150
