"""Files that a release wrote must open whole. Never rewrite a sample; add a folder instead.

Most logits in them are make_pair(rows=4, vocab=16, noise=0.05), and the picture is of one colour.
hf.* and capture.safetensors come from one random Llama with 16 tokens, for the prompts "a b c" and
"d e"; the capture is of the first, in two calls.

In samples-0.2, the small Qwen3-VL of examples/ ran two prompts on the weights of its Q4_0 GGUF, and
llama.cpp was recorded on them. weights-*.safetensors are one matrix, and its int8 codes.
"""

import ctypes
import json
import os
import pickle
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command import fields_of, report
from logits import assert_contract, reference_kl
from PIL import Image
from safetensors import safe_open

import logitcheck
from logitcheck import _native

SAMPLES = Path(__file__).parent / "samples-0.1"
NEWER_SAMPLES = SAMPLES.with_name("samples-0.2")
BASELINE = ("--baseline", "baseline.json")
SIZES = ("--min-pixels", 1024, "--max-pixels", 1024)

# What wrote each of reports/*.json.
REPORTED = {
    "compare": "golden.safetensors port.npy",
    "convert": "hf.jsonl out.safetensors",
    "diagnose": "capture.safetensors capture.safetensors",
    "inspect": "hf.jsonl",
    "preprocess": "preview.png --check pixels.safetensors --min-pixels 1024 --max-pixels 1024",
    "selftest": "--device cpu",
    "tensors": "golden.safetensors:logits port.npy",
}


@pytest.fixture(autouse=True)
def samples(in_an_empty_folder):
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", ["golden", "pixels", "per-token", "capture"])
def test_a_dump_holds_what_the_official_reader_finds(name):
    dump = logitcheck.load(f"{name}.safetensors")
    with safe_open(f"{name}.safetensors", "np") as official:
        assert set(dump) == set(official.keys())
        assert official.metadata().items() <= {"logitcheck_format": "1", **dump.metadata}.items()
        for key, array in dump.items():
            np.testing.assert_array_equal(array, official.get_tensor(key), strict=True)


@pytest.mark.parametrize("name", ["hf.jsonl", "hf.pkl"])
def test_a_golden_for_maxtext_holds_what_pythons_own_reader_finds(name):
    stored = Path(name).read_bytes()
    records = pickle.loads(stored) if name == "hf.pkl" else [*map(json.loads, stored.splitlines())]
    assert [record["logitcheck_format"] for record in records] == ["1", "1"]
    for dump, record in zip(logitcheck.load_cases(name), records, strict=True):
        texts = {key: value for key, value in record.items() if isinstance(value, str)}
        assert dump.metadata == texts and dump.keys() == record.keys() - texts.keys()
        for key, array in dump.items():
            np.testing.assert_array_equal(array, record[key])
    assert report("compare", name, "hf.safetensors", "--atol=0", "--rtol=0")["passed"]


def test_a_capture_can_be_diagnosed_layer_by_layer():
    with safe_open("capture.safetensors", "np") as official:
        order = official.metadata()["order"].split(",")
    got = report("diagnose", "capture.safetensors", "capture.safetensors")
    assert got["passed"] and set(order) <= {step["name"] for step in got["steps"]}


def test_the_states_of_two_halves_of_the_vocabulary_merge():
    blobs = [Path(f"states-{half}.bin").read_bytes() for half in (1, 2)]
    states = (_native.ShardStates * 2)(*((ctypes.cast(b, ctypes.c_void_p), len(b)) for b in blobs))
    whole, merged = _native.Logits(batch=1, rows=4, vocab=16), _native.Handle("lc_comparison_free")
    arguments = (ctypes.byref(whole), states, ctypes.c_size_t(2), None, ctypes.byref(merged))
    _native.call("lc_merge_shards", _native.context("cpu"), *arguments)
    with safe_open("golden.safetensors", "np") as official:
        exact = reference_kl(official.get_tensor("logits"), np.load("port.npy"))
    assert_contract(logitcheck.Comparison(merged).kl, exact)


@pytest.mark.parametrize("command", REPORTED)
def test_a_report_still_has_every_field(command):
    sample = json.loads(Path(f"reports/{command}.json").read_text())
    assert fields_of(sample) <= fields_of(report(command, *REPORTED[command].split()))


def test_junit_still_has_every_element_and_attribute():
    def parts_of(path):
        elements = ElementTree.parse(path).iter()
        return {(element.tag, *pair) for element in elements for pair in [(), *element.items()]}

    report("merge", "shard-1.json", "shard-2.json", "--junit", "out.xml")
    assert parts_of("junit.xml") <= parts_of("out.xml")


def test_logits_give_the_kl_that_was_saved():
    with safe_open("golden.safetensors", "np") as official:
        exact = reference_kl(official.get_tensor("logits"), np.load("port.npy"))
    assert_contract(logitcheck.compare("golden.safetensors", "port.npy").kl, exact)
    assert_contract(logitcheck.load("per-token.npy")["array"], exact)
    assert_contract(np.genfromtxt("per-token.csv", delimiter=",", names=True)["kl"], exact)


def test_each_case_of_a_converted_file_is_there():
    cases = report("compare", "cases.safetensors", "cases.safetensors")["cases"]
    assert [case["rows"] for case in cases] == [4, 2]


def test_preprocessed_inputs_are_still_reproduced():
    Image.new("RGB", (32, 32), (255, 0, 51)).save("flat.png")
    assert report("preprocess", "flat.png", *SIZES, "--check", "pixels.safetensors")["passed"]
    assert report("preprocess", "preview.png", *SIZES, "--check", "pixels.safetensors")["passed"]


def test_a_baseline_still_guards_its_kl():
    case = report("run", "suite.yaml", "--filter", "logits", *BASELINE)["cases"][0]
    assert case["passed"] and case["kl"]["baseline_max"] == pytest.approx(case["kl"]["max"], 1e-4)


def test_a_baseline_still_guards_its_metrics():
    # Timings are compared only on the same hardware, so the sample is made to name this one.
    here = report("run", "suite.yaml", "--filter", "timed")["cases"][0]["hardware"]
    baseline = json.loads(Path("baseline.json").read_text())
    baseline["cases"]["timed"]["hardware"] = here
    Path("baseline.json").write_text(json.dumps(baseline))
    got = report("run", "suite.yaml", *BASELINE, env=os.environ | {"RATE": "50"})
    assert any("rate went from 100 to 50" in reason for reason in got["cases"][1]["reasons"])


def test_shards_merge_and_a_history_goes_on():
    before = Path("history.jsonl").read_text()
    outputs = ("--history", "history.jsonl", "--html", "page.html")
    assert report("merge", "shard-1.json", "shard-2.json", *outputs)["counts"]["passed"] == 2
    after = Path("history.jsonl").read_text()
    assert after.startswith(before) and after.count("\n") == 3
    assert Path("page.html").read_text().count("<circle") >= 3


def test_a_blank_line_in_a_history_does_no_harm():
    Path("history.jsonl").write_text(" \t\r\n" + Path("history.jsonl").read_text())
    assert report("merge", "shard-1.json", "shard-2.json", "--history", "history.jsonl")["passed"]


@pytest.mark.parametrize("name", ["golden", "floor", "recorded"])
def test_a_dump_of_several_cases_holds_what_the_official_reader_finds(name):
    path = NEWER_SAMPLES / f"{name}.safetensors"
    cases = logitcheck.load_cases(path)
    found = {f"case{i}/{key}": x for i, case in enumerate(cases) for key, x in case.items()}
    with safe_open(path, "pt") as official:
        assert found.keys() == set(official.keys()) and len(cases) == 2
        for key, array in found.items():
            np.testing.assert_array_equal(np.float64(array), official.get_tensor(key).double())
        for key, text in official.metadata().items():
            case, _, own_key = key.partition("/")
            assert not own_key or cases[int(case[4:])].metadata[own_key] == text


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("compare", "golden.safetensors recorded.safetensors --noise-floor floor.safetensors"),
        ("tensors", "weights-original.safetensors weights-int8.safetensors"),
    ],
)
def test_a_newer_report_still_has_every_field_and_its_verdict(command, words):
    sample = json.loads((NEWER_SAMPLES / f"reports/{command}.json").read_text())
    got = report(command, *words.split(), cwd=NEWER_SAMPLES)
    assert fields_of(sample) <= fields_of(got) and got["passed"] == sample["passed"]
