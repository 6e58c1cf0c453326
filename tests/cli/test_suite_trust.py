"""No stale or shared file passes for a suite's result."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, refusal, report, run
from safetensors.numpy import save_file

GOLDEN, NOISE = np.random.default_rng(5).normal(0, 3, (2, 2, 12, 300)).astype(np.float32)
SIDES = {"golden": "golden.safetensors", "port": "port.safetensors"}
BASELINE = ("--baseline", "baseline.json")
UPDATE = (*BASELINE, "--update-baseline")
REPORTS = {"--json": "r.json", "--junit": "r.xml", "--markdown": "r.md", "--html": "r.html"}
OUTPUTS = [word for pair in REPORTS.items() for word in pair]


@pytest.fixture(autouse=True)
def files(in_an_empty_folder):
    save_file({"logits": GOLDEN}, "golden.safetensors")
    save_port(1e-3, 1e-3)


def save_port(*errors):
    scales = np.float32(errors).reshape(2, 1, 1)
    save_file({"logits": GOLDEN + NOISE * scales}, "port.safetensors")


def suite(*cases, path="suite.yaml", **defaults):
    named = [{"name": f"c{i}", **SIDES, **case} for i, case in enumerate(cases)]
    Path(path).write_text(json.dumps({"defaults": defaults, "cases": named}))
    return path


def reason_of_error(*arguments):
    done = run("run", *arguments, "--json", "-")
    assert done.returncode == 2, done.stdout
    return json.loads(done.stdout)["cases"][-1]["reasons"][0]


def reports_left():
    return [path for path in REPORTS.values() if os.path.exists(path)]


def assert_warns(words, *arguments):
    assert any(words in warning for warning in report(*arguments)["warnings"])
    assert [run(*arguments, *more).returncode for more in ([], ["--strict"])] == [0, 2]


@pytest.mark.parametrize("check", ["compare", "tensors"])
@pytest.mark.parametrize("port", ["golden.safetensors", "link.safetensors", "out.safetensors"])
def test_a_golden_that_its_command_overwrote_is_none(check, port):
    os.symlink("golden.safetensors", "link.safetensors")
    script = "cp port.safetensors golden.safetensors; cp port.safetensors out.safetensors"
    case = {"check": check, "port": port, "command": ["sh", "-c", script]}
    assert "overwritten" in reason_of_error(suite(case))


def test_a_golden_that_an_earlier_command_overwrote_is_none():
    script = "cp port.safetensors other.safetensors; touch port.safetensors"
    shutil.copy("golden.safetensors", "other.safetensors")
    cases = {"command": ["sh", "-c", script]}, {"golden": "other.safetensors"}
    assert "overwritten" in reason_of_error(suite(*cases))


def test_a_case_without_a_check_may_make_the_golden():
    shutil.copy("golden.safetensors", "new.safetensors")
    maker = {
        "name": "make",
        "check": "none",
        "command": ["cp", "new.safetensors", "golden.safetensors"],
    }
    user = {"name": "use", "golden": "golden.safetensors", "port": "new.safetensors"}
    Path("suite.yaml").write_text(json.dumps({"cases": [maker, user]}))
    assert "rewrote the golden" in str(report("run", "suite.yaml")["cases"][0])
    assert run("run", "suite.yaml").returncode == 0


def test_a_command_may_write_a_file_that_holds_both_sides():
    save_file({"hf": GOLDEN, "mine": GOLDEN + NOISE / 1000}, "new.safetensors")
    sides = {"golden": "both.safetensors:hf", "port": "both.safetensors:mine"}
    suite({**sides, "command": ["cp", "new.safetensors", "both.safetensors"]})
    assert report("run", "suite.yaml")["passed"] and report("run", "suite.yaml")["passed"]


@pytest.mark.parametrize("folder", [".", "other"])
def test_two_runs_cannot_use_one_port_at_a_time(folder):
    os.mkdir("other")
    sides = {side: os.path.abspath(path) for side, path in SIDES.items()}
    second = suite({**sides, "command": ["touch", sides["port"]]}, path=f"{folder}/second.yaml")
    os.mkfifo("gate")
    first = suite({"command": ["sh", "-c", "cat gate; touch port.safetensors"], "timeout": 60})
    with subprocess.Popen([COMMAND, "run", first], stdout=subprocess.DEVNULL) as process:
        with open("gate", "w"):
            assert "another run is using" in reason_of_error(second)
        assert process.wait() == 0
    assert report("run", second)["passed"]
    assert not list(Path().rglob(".logitcheck-*"))


def test_a_baseline_holds_only_for_the_flags_that_it_was_made_with():
    report("run", suite({"no_mask": True, "token_size": 8}), *UPDATE)
    respelled = {"token-size": 8, "max_kl_div": 0.01, "no-mask": "yes"}
    assert report("run", suite(respelled), *BASELINE)["passed"]
    assert "--no_mask" in reason_of_error(suite({"token_size": 8}), *BASELINE)
    assert "--token_size=3" in reason_of_error(suite({"token_size": 3}), *BASELINE)
    assert report("run", "suite.yaml", *UPDATE)["passed"]
    assert report("run", "suite.yaml", *BASELINE)["passed"]


def test_a_noisy_prompt_hides_no_growth_in_another():
    save_port(1e-4, 2e-2)
    report("run", suite({}), *UPDATE)
    save_port(1.5e-4, 1.9e-2)  # KL goes with the square of the error: 2.25 times
    assert report("run", "suite.yaml", *UPDATE)["passed"]
    save_port(2e-4, 1.9e-2)  # 4 times the first, which the update must have kept
    assert "prompt 0" in report("run", "suite.yaml", *BASELINE)["cases"][0]["reasons"][0]


def test_a_baseline_guards_the_kl_of_a_diagnosis():
    save_port(1e-6, 1e-6)
    measured = report("run", suite({"check": "diagnose", "token_size": 5}), *UPDATE)["cases"][0]
    compared = report("compare", *SIDES.values(), "--token-size", 5)["cases"]
    assert measured["kl"]["max"] == max(case["kl"]["max"] for case in compared)


@pytest.mark.parametrize(
    "mistake",
    [
        ["run", "missing.yaml"],
        ["run", "--typo", "suite.yaml"],
        ["run", "suite.yaml", "--shard", "9/2"],
        ["run"],
        ["merge", "missing.json"],
        ["merge", "--typo"],
    ],
)
@pytest.mark.parametrize("case", [{}, {"max_kl_div": 1e-12}, {"requires": {"gpus": 99}}])
def test_a_failure_leaves_no_old_report(mistake, case):
    run("run", suite(case), *OUTPUTS)
    assert len(reports_left()) == 4
    refusal(*mistake, *OUTPUTS[:4], "--markdown=r.md", "--html=r.html")
    assert not reports_left()


def test_a_failure_spares_other_files_and_inputs():
    run("compare", *SIDES.values(), "--json", "r.json", "--html", "r.html")
    Path("r.xml").write_text('<?xml version="1.0" encoding="UTF-8"?>\n<testsuites tests="1"/>')
    Path("r.md").write_text("## PASS: my notes\n")
    refusal("run", "missing.yaml", *OUTPUTS)
    assert len(reports_left()) == 4
    run("run", suite({}), "--json", "shard.json")
    refusal("merge", "./shard.json", "--json", "shard.json")
    assert os.path.exists("shard.json")


def test_a_full_history_loses_no_report():
    history = '{"logitcheck_history": 1, "cases": {}}\n' * 4000
    Path("history.jsonl").write_text(history)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(history), len(history)))

    done = run("run", suite({}), "--history", "history.jsonl", *OUTPUTS, preexec_fn=limit)
    assert done.returncode == 2 and "cannot append" in done.stderr
    assert len(reports_left()) == 4 and Path("history.jsonl").read_text() == history


def test_a_baseline_that_cannot_be_updated_loses_no_report():
    os.mkdir("baseline.json.lock")
    assert run("run", suite({}), *UPDATE, *OUTPUTS).returncode == 2
    assert len(reports_left()) == 4


def test_an_axis_that_nothing_uses_warns_in_run_and_merge():
    assert_warns("axis 'dtype'", "run", suite({"matrix": {"dtype": ["a", "b"]}}))
    run("run", "suite.yaml", "--json", "shard.json")
    assert_warns("axis 'dtype'", "merge", "shard.json")
    used = suite({"matrix": {"rows": [4, 8]}, "token_size": "{rows}"})
    assert not any("axis" in warning for warning in report("run", used)["warnings"])


def test_a_baseline_that_cannot_fail_a_case_warns():
    report("run", suite({"command": ["touch", SIDES["port"]], "repeat": 3}), *UPDATE)
    assert_warns("few samples", "run", "suite.yaml", *BASELINE)
    assert_warns("not in the baseline", "run", suite({}, {}), *BASELINE, "--filter", "c1")


def test_an_empty_command_only_switches_off_an_inherited_one():
    assert "empty command" in refusal("run", suite({"command": []}))
    assert report("run", suite({"command": []}, command=["false"]))["passed"]


def test_a_key_in_both_spellings_is_refused():
    assert "given twice" in refusal("run", suite({"max_kl_div": 1e-12, "max-kl-div": 1}))
    assert report("run", suite({"max-kl-div": 1}, max_kl_div=1e-12))["passed"]


@pytest.mark.parametrize(
    ("word", "meaning"), [("yes", "true"), ("On", "true"), ("NO", "false"), ("off", "false")]
)
def test_switches_take_yes_and_no(word, meaning):
    assert report("run", suite({"no_mask": word}))["cases"][0]["flags"] == [f"--no_mask={meaning}"]
    assert f"not '{word}'" in refusal("run", suite({"token_size": word}))
