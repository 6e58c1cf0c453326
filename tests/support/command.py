"""Runs the built command. LOGITCHECK_BUILD names the build folder."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LOGITCHECK_BUILD", ROOT / "build")).resolve()
COMMAND = BUILD / "logitcheck"
EMULATED = BUILD / "logitcheck-emulated"
WITHOUT_PYTHON = {"env": os.environ | {"LOGITCHECK_PYTHON": "/absent"}}


def run(*arguments, program=COMMAND, **options):
    words = [str(program), *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, **options)


def output_of(*words, code=0, hidden=(), **settings):
    """The stdout and stderr of any program, run with `settings` and without `hidden` variables."""
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    done = subprocess.run(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment | settings,
    )
    assert done.returncode == code, done.stdout
    return done.stdout


def refuse_bare_constant(name):
    raise AssertionError(f"{name} is not JSON")


def report(*arguments, **options):
    """The JSON report of a run that reached a verdict, which the exit code must share."""
    done = run(*arguments, "--json", "-", **options)
    assert done.returncode in (0, 1), done.stderr
    document = json.loads(done.stdout, parse_constant=refuse_bare_constant)
    assert document["schema"] == 1
    assert document["passed"] is (done.returncode == 0)
    return document


def refusal(*arguments, **options):
    """The message of a run that must end in exit 2."""
    done = run(*arguments, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def help_on(*words):
    done = run("help", *words, **WITHOUT_PYTHON)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fields_of(value, path=""):
    """The path of every member in a report."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    members = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(fields_of(member, f"{path}.{key}") for key, member in members))
