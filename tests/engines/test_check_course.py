"""`check` with any engine: fair differences, the cache, suites, and engines that break."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from command import COMMAND, ROOT, refusal, run

import logitcheck

OWN_PORT = ROOT / "tests" / "support" / "own_port.py"
BROKEN = """
import os, subprocess, time
from logitcheck.engines import Engine, Unsupported

class Port(Engine):
    def run(self, prompt):
        child = subprocess.Popen(["sleep", "100"])
        with open("pids.part", "w") as file:
            print(os.getpid(), child.pid, file=file)
        os.rename("pids.part", "pids")
        print("last words \\x1b[2J", flush=True)
        {ending}
"""


def test_the_control_passes_and_a_second_run_finds_its_references(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGITCHECK_CACHE", str(tmp_path))
    chosen = "token-by-token,padded-batch,two-images"
    result = logitcheck.check(tiny, "transformers:bfloat16", probes=chosen)
    assert result.passed and len(result.report["probes"]) == 3, result
    files = {path: path.stat().st_ino for path in tmp_path.glob("references/*")}
    assert logitcheck.check(tiny, "transformers:bf16", probes="padded-batch")
    assert files and files == {path: path.stat().st_ino for path in tmp_path.glob("references/*")}
    assert [path.name for path in tmp_path.iterdir()] == ["references"]


def test_a_fair_reading_is_excused_only_by_a_reference_that_matches(tiny):
    result = logitcheck.check(tiny, str(OWN_PORT), probes="transparent,exif")
    assert result.passed, result
    assert result.report["notes"] == [
        "transparent: the engine lays transparency on white, and so did the reference",
        "exif: the engine applies EXIF orientation, and so did the reference",
    ]
    green = logitcheck.check(tiny, f"{OWN_PORT}:green", probes="transparent")
    assert not green and "does not match the engine" in green.report["notes"][0]


def test_a_run_that_tested_nothing_is_no_pass(tiny):
    Path("port.py").write_text(BROKEN.format(ending="raise Unsupported"))
    result = logitcheck.check(tiny, "port.py", text_only=True)
    assert not result.passed and result.obstacle == "no probe was run"
    assert "short-text, long-text, chat: it gave no reason" in result.report["untested"]


@pytest.mark.parametrize(("way", "passes"), [("bytes", True), ("bytes-unscaled", False)])
def test_pixels_may_be_shown_as_bytes(tiny, way, passes):
    result = logitcheck.check(tiny, f"{OWN_PORT}:{way}", probes="exact-image", replay_budget=0)
    assert result.passed == passes and not result.obstacle, result


def test_a_probe_that_was_asked_for_must_run(tiny):
    result = logitcheck.check(tiny, str(OWN_PORT), probes="short-text,flash-attention")
    assert result.report["probes"][0]["passed"] and "flash-attention" in result.obstacle


def test_a_suite_runs_it(tiny):
    zeros = 'return {"logits": [[0.0] * 320] * len(prompt.tokens)}'
    Path("port.py").write_text(BROKEN.format(ending=zeros))
    case = {"name": "a", "check": "check", "model": str(tiny), "engine": "port.py"}
    Path("suite.yaml").write_text(json.dumps({"cases": [case | {"probes": ["short-text"]}]}))
    done = run("run", "suite.yaml", "--json=-")
    (outcome,) = json.loads(done.stdout)["cases"]
    assert (done.returncode, outcome["status"]) == (1, "failed") and outcome["reasons"]


def test_a_soft_cap_on_attention_is_in_the_reference():
    import transformers

    from logitcheck._torch_loading import load_model

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": 8}
    transformers.Gemma2ForCausalLM(transformers.Gemma2Config(**sizes)).save_pretrained("capped")
    assert load_model("capped", "float32", None, "cpu").config._attn_implementation == "eager"


def record_words(ending):
    Path("port.py").write_text(BROKEN.format(ending=ending))
    logitcheck.save("golden.safetensors", {"tokens": np.arange(3), "logits": np.ones((3, 4))})
    return ["record", "golden.safetensors", "--engine=port.py", "-o", "port.safetensors"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("os.abort()", "crashed (Aborted)"),
        ("os._exit(0)", "crashed (exit code 0)"),
        ("time.sleep(100)", "no answer in 5 s"),
        ("raise ValueError('no')", "ValueError: no"),
    ],
)
def test_an_engine_that_breaks_is_exit_2_with_its_log(ending, message):
    done = run(*record_words(ending), "--timeout=5")
    assert done.returncode == 2 and message in done.stderr
    assert "\n  | last words \\x1b[2J" in done.stderr and not Path("port.safetensors").exists()
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))


def test_no_process_outlives_a_killed_run():
    with subprocess.Popen([COMMAND, *record_words("time.sleep(100)")], start_new_session=True) as x:
        wait_until(Path("pids").exists)
        os.killpg(x.pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--engine=tensorrt"], "unknown engine 'tensorrt'; there are llama.cpp"),
        (["--engine=vllm"], "has no vllm: pip install vllm"),
        (["--engine=llama.cpp:absent.gguf"], "absent.gguf: no such file"),
        (["--engine=llama.cpp:port.py", "--llama-cpp=."], "has no llama.h: install it"),
        (["--engine-python=/absent/python"], "cannot run /absent/python"),
        (["--precision=fp8"], "must be one of float32"),
        (["-o", "golden.safetensors"], "is also an input"),
    ],
)
def test_what_is_missing_is_named(flags, message):
    assert message in refusal(*record_words("pass"), *flags)
