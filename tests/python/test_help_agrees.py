"""The command's help is written in C, so nothing but these tests ties it to the binding."""

import re
import sys

import numpy as np
import pytest
from command import help_on, refusal

import logitcheck
from logitcheck._check._probes import IMAGE_PROBES, TEXT_PROBES
from logitcheck.engines import _table
from logitcheck.golden import _options


def test_help_and_python_know_the_same_flags_and_engines():
    flags = set(_options._make_parser()._option_string_actions) - {"-h", "--help", "-o"}
    assert set(re.findall(r"^  (--\S+)", help_on("golden"), re.MULTILINE)) == flags
    listed = re.findall(r"^  ([a-z][a-z.]+)", help_on("engines"), re.MULTILINE)
    assert set(listed) == set(_table._ENGINES) - {"https"}


def test_help_lists_the_probes_and_the_causes():
    assert all(name in help_on("check") for name in (*TEXT_PROBES, *IMAGE_PROBES))
    assert [line.split()[0] for line in help_on("causes").splitlines()] == [
        cause.id for cause in logitcheck.causes()
    ]


def test_a_mistyped_flag_of_a_command_in_python_gets_a_suggestion(monkeypatch):
    monkeypatch.setenv("LOGITCHECK_PYTHON", sys.executable)
    assert "did you mean --model-id?" in refusal("golden", "--model_idd", "m")


def test_an_error_names_an_option_as_its_caller_spells_it():
    np.save("x.npy", np.eye(3))
    assert "--token-size must be" in refusal("compare", "x.npy", "x.npy", "--token-size=0")
    with pytest.raises(logitcheck.Error, match=r"^`token_size` must be"):
        logitcheck.compare("x.npy", "x.npy", token_size=0)
