"""Machines that run out of things, and programs that set a locale."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, ROOT, run
from logits import make_pair, record, reference_kl, save, save_lines
from PIL import Image


@pytest.fixture(autouse=True)
def files(in_an_empty_folder):
    golden, wrong = make_pair(rows=3, vocab=64, noise=2)
    save("golden.safetensors", golden)
    save("wrong.safetensors", wrong)
    save("scaled.safetensors", golden * 1.5)
    save_lines("wrong.jsonl", record(wrong))
    Image.new("RGB", (40, 40), (1, 2, 3)).save("flat.png")
    case = {"name": "a", "golden": "golden.safetensors", "port": "wrong.safetensors"}
    Path("suite.yaml").write_text(json.dumps({"cases": [case]}))


@pytest.fixture(scope="module")
def failing_malloc(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_malloc.so"
    source = ROOT / "tests/release/failing_malloc.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return str(library)


@pytest.mark.parametrize(
    "command",
    [
        "compare golden.safetensors wrong.jsonl --per-token out.csv",
        "tensors golden.safetensors wrong.safetensors",
        "diagnose golden.safetensors wrong.safetensors --html out.html",
        "preprocess flat.png -o out.safetensors",
        "convert wrong.jsonl out.safetensors",
        "run suite.yaml --junit out.xml",
    ],
)
def test_a_failed_allocation_is_an_error_or_changes_no_verdict(failing_malloc, command):
    def run_failing(number):
        settings = {"LD_PRELOAD": failing_malloc, "FAILING_ALLOCATION": str(number)}
        settings["OMP_WAIT_POLICY"] = "passive"
        return run(*command.split(), env=os.environ | settings)

    healthy = run_failing(0)
    names = set(os.listdir())
    surprises = []
    for number in range(1, int(healthy.stderr.split()[-1]) + 1):
        done = run_failing(number)
        is_error = done.returncode == 2 and "logitcheck: " in done.stderr
        if not is_error and (done.returncode != healthy.returncode or not done.stdout):
            surprises.append((number, done.returncode, done.stderr))
    assert not surprises and set(os.listdir()) == names


def test_an_output_that_does_not_fit_leaves_the_old_one():
    Path("out.safetensors").write_text("old")
    names = set(os.listdir())
    done = run(
        "--fsize=4096",
        COMMAND,
        "preprocess",
        "flat.png",
        "-o",
        "out.safetensors",
        program="prlimit",
    )
    assert done.returncode == 2 and "out.safetensors" in done.stderr
    assert Path("out.safetensors").read_text() == "old" and set(os.listdir()) == names


@pytest.mark.skipif(
    b"san_init" in COMMAND.read_bytes(), reason="a sanitizer's shadow memory exceeds any limit"
)
@pytest.mark.parametrize("limit", ["--as", "--data"])
@pytest.mark.parametrize("threads", [1, 4])
def test_hidden_states_under_a_memory_limit_get_their_kl_or_an_error(limit, threads):
    """OpenBLAS retries a failed allocation for ever. A smaller product would need no buffer."""
    golden, port = make_pair(rows=32, vocab=128, noise=0.1)
    head = make_pair(rows=1000, vocab=128)[0] / 64
    for name, values in (("golden", golden), ("port", port), ("head", head)):
        np.save(f"{name}.npy", values)
    exact = reference_kl(*(side.astype(np.float64) @ head.T for side in (golden, port)))
    words = f"compare golden.npy port.npy --lm-head head.npy --threads {threads} --json -".split()
    codes = []
    for mib in range(40, 1000, 40):
        # A run that spins is killed at its limit of processor time.
        done = run(f"{limit}={mib << 20}", "--cpu=10", COMMAND, *words, program="prlimit")
        codes.append(done.returncode)
        if done.returncode == 0:
            kl = json.loads(done.stdout)["cases"][0]["kl"]["per_token"]
            np.testing.assert_allclose(kl, exact, 1e-3)
        else:
            assert done.returncode == 2, (mib, done.stderr)
            assert "out of memory" in done.stderr or "Thread creation" in done.stderr, mib
    assert (codes[0], codes[-1]) == (2, 0)


REPORTS = """
import json, locale, logitcheck
locale.setlocale(locale.LC_NUMERIC, "")
print(locale.localeconv()["decimal_point"])
for check in (logitcheck.compare, logitcheck.compare_tensors, logitcheck.diagnose):
    for port in ("scaled.safetensors", "wrong.jsonl"):
        result = check("golden.safetensors", port)
        print(result, json.dumps(result.report))
"""


def test_a_decimal_comma_changes_no_report():
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE"], check=True)

    def reports_in(name):
        settings = {"LOCPATH": ".", "LC_ALL": "", "LC_NUMERIC": name}
        settings["PYTHONPATH"] = str(ROOT / "python")
        done = run("-c", REPORTS, program=sys.executable, env=os.environ | settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert reports_in("de_DE") == "," + reports_in("C").removeprefix(".")
