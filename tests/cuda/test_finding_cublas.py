"""Where cuBLAS is looked for. The emulator's loader has one copy of it, wherever a test says."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from command import EMULATED, refusal, report
from logits import make_pair
from safetensors.numpy import save_file

pytestmark = pytest.mark.skipif(not EMULATED.exists(), reason="built without CUDA")

COMPARE = ("compare", "hidden.st", "hidden.st", "--lm-head=head.npy", "--device=cuda")
WHEELS = ("nvidia/cu13/lib/libcublas.so.13", "nvidia/cublas/lib/libcublas.so.12")
PACKAGES = "lib/python3.12/site-packages"


@pytest.fixture(autouse=True)
def files(in_an_empty_folder):
    save_file({"hidden_states": make_pair(rows=3, vocab=8)[0]}, "hidden.st")
    np.save("head.npy", make_pair(rows=64, vocab=8)[0])


def create(path):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


def is_found(copy, program=EMULATED, **settings):
    options = {"program": program, "env": {"LC_EMULATOR_CUBLAS": copy, **settings}}
    return report(*COMPARE, **options)["device"] == "cuda:0"


def is_missed(copy, **settings):
    message = refusal(*COMPARE, program=EMULATED, env={"LC_EMULATOR_CUBLAS": copy, **settings})
    return "libcublas.so.12" in message and "libcublas.so.13" in message


@pytest.mark.parametrize("name", ["libcublas.so.12", "libcublas.so.13"])
def test_either_version_serves_from_the_loader_or_from_the_process(name):
    assert is_found(name)
    assert is_found("nowhere", LC_EMULATOR_LOADED_CUBLAS=name)


def test_an_older_version_does_not():
    assert is_missed("libcublas.so.11")


@pytest.mark.parametrize("wheel", WHEELS)
@pytest.mark.parametrize("packages", [PACKAGES, "local/lib/python3.11/dist-packages"])
def test_the_wheels_of_the_first_python_on_the_path(packages, wheel):
    copy = create(f"env [1]/{packages}/{wheel}")
    own, other = create("env [1]/bin/python3").parent, create("other/bin/python3").parent
    assert is_found(copy, PATH=f"{Path.cwd()}::{own}:{other}")
    assert is_missed(copy, PATH=f"{other}:{own}")


def test_the_wheels_of_the_environment_that_holds_the_command():
    create("env/bin/python3")
    program = shutil.copy(EMULATED, "env/bin/logitcheck")
    assert is_found(create(f"env/{PACKAGES}/{WHEELS[0]}"), program)


def test_the_users_own_wheels():
    assert is_found(create(f".local/{PACKAGES}/{WHEELS[0]}"), HOME=Path.cwd())


def test_pythonpath_counts_but_for_its_relative_entries():
    copy = create(WHEELS[0])
    assert is_found(copy, PYTHONPATH=f"elsewhere:{Path.cwd()}")
    assert is_missed(copy, PYTHONPATH=".:")
