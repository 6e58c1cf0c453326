"""One wheel, in a fresh environment outside the checkout.

It is built for the CPU, which is quicker. scripts/bare-check.sh tests the portable one.
"""

import os
import re
import sys
import zipfile
from functools import partial

import pytest
from command import ROOT, output_of

HIDDEN = ("PYTHONPATH", "LOGITCHECK_BUILD", "LOGITCHECK_PYTHON", "LD_LIBRARY_PATH")
run = partial(output_of, hidden=HIDDEN)


def uv(*words, **settings):
    return run(sys.executable, "-m", "uv", *words, **settings)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "-o", folder, ROOT, CMAKE_ARGS="-DLC_CUDA=OFF")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder / "bin/python", wheel)
    return folder / "bin"


def test_the_wheel_holds_the_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not re.search(r"(\.py|/)$|dist-info", name)]
    version = wheel.name.split("-")[1]
    assert sorted(names) == [
        f"logitcheck-{version}.data/scripts/logitcheck",
        "logitcheck/engines/llama_cpp/adapter.c",
        "logitcheck/liblogitcheck.so",
        "logitcheck/py.typed",
    ]


def test_the_command_is_the_executable_itself(wheel, programs):
    assert (programs / "logitcheck").read_bytes().startswith(b"\x7fELF")
    version = f"logitcheck {wheel.name.split('-')[1]}\n"
    assert run(programs / "logitcheck", "--version") == version
    assert run(programs / "python", "-m", "logitcheck", "--version", PATH="") == version
    run(programs / "logitcheck", "selftest")


def test_the_package_needs_only_numpy(programs):
    installed = uv("pip", "freeze", "--python", programs / "python", "-q")
    assert re.findall(r"^\w+", installed, re.MULTILINE) == ["logitcheck", "numpy"]
    program = "import logitcheck, numpy; x = numpy.eye(3); assert logitcheck.compare(x, x).passed"
    run(programs / "python", "-c", program)


def test_the_command_finds_its_python_and_names_missing_extras(programs):
    os.symlink(programs / "logitcheck", "link")
    assert "No module named 'fsspec'" in run("./link", "inspect", "s3://a/b", code=2, PATH="")
    assert "logitcheck[remote]" in run("./link", "inspect", "owner/name", code=2, PATH="")
    golden = ["golden", "--model-id", ".", "--output-path", "golden.safetensors"]
    assert "logitcheck[golden]" in run("./link", *golden, code=2, PATH="")


def test_a_missing_system_library_points_to_the_setup_script():
    nowhere = {"PKG_CONFIG_LIBDIR": os.getcwd(), "PKG_CONFIG_PATH": ""}
    output = run("cmake", "-S", ROOT, "-B", "build", "-DLC_CUDA=OFF", code=1, **nowhere)
    assert "libcjson" in output and "scripts/setup.sh" in output
