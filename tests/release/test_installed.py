"""What `cmake --install` gives, used from outside the checkout after the prefix has moved."""

import re
import shlex

import pytest
from command import BUILD, ROOT, output_of, run
from logits import make_pair, save

STRICT = ("-std=c11", "-Wall", "-Wextra", "-Werror")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.glob("lib*/**/liblogitcheck.so"))


def test_the_c_example_builds_with_the_cmake_package(prefix):
    output_of("cmake", "-S", ROOT / "examples/c", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", "b")
    for name, noise in (("golden", 0), ("good", 0.01), ("wrong", 2)):
        save(f"{name}.safetensors", make_pair(noise=noise)[1])
    for port, code in (("good", 0), ("wrong", 1), ("absent", 2)):
        sides = ("golden.safetensors", f"{port}.safetensors")
        example = run(*sides, program="b/check_port")
        assert example.returncode == code
        command = run("compare", *sides, program=prefix / "bin/logitcheck")
        assert command.stdout.startswith(example.stdout) and command.returncode == code
        assert ("KL in nats" in example.stdout) is (code < 2)


def test_the_released_api_still_links_through_pkg_config(library):
    found = {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "logitcheck", **found))
    output_of("cc", *STRICT, ROOT / "tests/release/pinned_api.c", *flags, "-o", "pinned")
    version = output_of("pkg-config", "--modversion", "logitcheck", **found)
    assert output_of("./pinned", LD_LIBRARY_PATH=str(library.parent)) == version


def test_just_the_declared_functions_are_exported_and_pinned(prefix, library):
    headers = "".join(path.read_text() for path in prefix.glob("include/logitcheck/*.h"))
    declared = set(re.findall(r"^LC_API [^(]*?(lc_\w+)\(", headers, re.MULTILINE))
    assert set(output_of("nm", "-D", "--defined-only", "-j", library).split()) == declared
    pins = (ROOT / "tests/release/pinned_api.c").read_text()
    assert set(re.findall(r"^FUNCTION\([^,]+,\s+(\w+)", pins, re.MULTILINE)) == declared


def test_the_man_page_has_each_command_and_flag(prefix):
    page = (prefix / "share/man/man1/logitcheck.1").read_text().replace("\\-", "-")
    for command in re.findall(r"^  (\w+)", run("--help").stdout, re.MULTILINE):
        section = page.split(f"\n.SS logitcheck {command}")[1].split("\n.SS ")[0]
        flags = re.findall(r"^  (-\S+)", run(command, "--help").stdout, re.MULTILINE)
        assert re.findall(r"^\.B (-\S+)", section, re.MULTILINE) == flags


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("co", ["compare", "convert"]),
        ("compare a b --max-", ["--max-kl-div", "--max-mean-kl"]),
        ("compare --device c", ["cpu", "cuda"]),
        ("compare --json f", []),
        ("nonsense a", []),
    ],
)
def test_completion(prefix, typed, offered):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _logitcheck "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/logitcheck"
    words = (prefix / "bin/logitcheck", *typed.split())
    assert output_of("bash", "-c", script, "bash", completion, *words).split() == offered
