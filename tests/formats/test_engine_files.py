"""Files of NVIDIA's tools, ONNX, GGUF, transformers and SGLang.

The makers' own packages write them, but for trtexec's and SGLang's, which follow their sources.
"""

import json
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
import transformers
from command import refusal, report
from engines import save_llama
from logits import make_pair, save
from polygraphy.comparator import RunResults
from polygraphy.json import save_json

import logitcheck

GOLDEN, WRONG = make_pair(noise=2)
DTYPES = [
    np.float32,
    np.float64,
    np.float16,
    np.int8,
    np.uint16,
    np.int32,
    np.int64,
    np.uint64,
    np.bool_,
]


def assert_holds(path, **arrays):
    dump = logitcheck.load(path)
    assert set(dump) == set(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(dump[name], array, strict=True)


def polygraphy(**runners):
    results = RunResults()
    for name, iterations in runners.items():
        results.add(iterations, runner_name=f"{name}-runner-N0-12/25/26-19:18:59")
    results.save("results.json")
    return "results.json"


@pytest.mark.parametrize("length", [0, 1, 2, 3, 70_001])
def test_polygraphys_arrays_of_any_length(length):
    arrays = {
        f"t{i}": (np.arange(length) * 37 % 9973 - 9).astype(dtype) for i, dtype in enumerate(DTYPES)
    }
    assert_holds(polygraphy(trt=[arrays]), **arrays)
    Path("escaped.json").write_text(Path("results.json").read_text().replace("/", "\\/"))
    assert_holds("escaped.json", **arrays)


def test_polygraphys_inputs_and_torch_tensors():
    save_json([{"input_ids": np.arange(6)[None], "x": torch.from_numpy(GOLDEN).T}], "inputs.json")
    assert_holds("inputs.json", input_ids=np.arange(6)[None], x=GOLDEN.T)
    Path("sorted.json").write_text(
        json.dumps(json.loads(Path(polygraphy(trt=[{"x": GOLDEN}])).read_text()), sort_keys=True)
    )
    assert_holds("sorted.json", x=GOLDEN)


def test_runners_are_picked_and_iterations_are_cases():
    right, wrong = {"logits": GOLDEN}, {"logits": WRONG}
    path = polygraphy(onnxrt=[right, right], trt=[right, wrong])
    found = report("compare", f"{path}:onnxrt", f"{path}:trt")
    assert [case["passed"] for case in found["cases"]] == [True, False]
    assert not any("same file" in warning for warning in found["warnings"])
    assert "trt/logits" in refusal("compare", save("golden.safetensors", GOLDEN), path)


def test_damaged_base64_is_refused():
    text = Path(polygraphy(trt=[{"logits": GOLDEN}])).read_text()
    Path("results.json").write_text(text[:2000] + "*" + text[2001:])
    assert "not base64" in refusal("compare", save("golden.safetensors", GOLDEN), "results.json")


@pytest.mark.parametrize(
    "remark", ["", "Final shape is (1, 9, 500) reported by the output allocator.\n"]
)
def test_trtexecs_six_digits_are_allowed_for(remark):
    values = 1000 * GOLDEN[None]
    golden = save("golden.safetensors", values)
    for factor, passes in ((1, True), (1.0001, False)):
        printed = ", ".join(f"{value:g}" for value in factor * values.ravel())
        head = '[\n  { "name" : "logits"\n  , "dimensions" : "1x9x500"\n  , "values" : [ '
        Path("out.json").write_text(f"{head}{remark}{printed} ]\n  }}\n]\n")
        assert report("tensors", golden, "out.json")["passed"] is passes
        assert report("compare", golden, "out.json", "--atol=0", "--rtol=1e-6")["passed"] is passes


def test_trtexecs_raw_files_are_described_by_their_names():
    Path("out").mkdir()
    GOLDEN.astype(np.float16).tofile("out/lm.head.output.1.9.500.fp16.raw")
    np.arange(9).tofile("out/input_ids.input.1.9.int64.raw")
    assert_holds(
        "out", **{"lm.head": GOLDEN[None].astype(np.float16), "input_ids": np.arange(9)[None]}
    )
    GOLDEN.tofile("x.output.9.499.fp32.raw")
    assert "needs 17964 bytes" in refusal("inspect", "x.output.9.499.fp32.raw")
    GOLDEN.tofile("x.output.9.fp4.raw")
    assert "fp4 is not supported" in refusal("inspect", "x.output.9.fp4.raw")
    GOLDEN.tofile("x.raw")
    assert "--dtype and --shape" in refusal("inspect", "x.raw")


@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 200)])
def test_onnx_tensors_as_bytes_and_as_lists(dtype, shape):
    array = (np.arange(np.prod(shape, dtype=int)) % 100 * 1.25).astype(dtype).reshape(shape)
    array = -array if array.dtype.kind in "if" else array
    array = np.asarray(array)
    onnx.save_tensor(onnx.numpy_helper.from_array(array, "x"), "raw.pb")
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    onnx.save_tensor(onnx.helper.make_tensor("x", kind, shape, array.ravel()), "list.pb")
    assert_holds("raw.pb", x=array)
    assert_holds("list.pb", x=array)


def test_a_folder_of_onnx_tensors_and_what_is_not_supported():
    Path("set").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(GOLDEN), "set/output_0.pb")
    assert_holds("set", output_0=GOLDEN)
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [])), "model.onnx")
    assert "ONNX model" in refusal("inspect", "model.onnx")
    onnx.save_tensor(onnx.helper.make_tensor("x", onnx.TensorProto.INT4, [2], [1, 2]), "int4.pb")
    assert "INT4" in refusal("inspect", "int4.pb")
    Path("cut.pb").write_bytes(Path("set/output_0.pb").read_bytes()[:-1])
    assert "truncated" in refusal("inspect", "cut.pb")


def test_gguf():
    kinds = (np.float32, np.float16, np.float64, np.int8, np.int16, np.int32, np.int64)
    arrays = {f"t{i}": GOLDEN[:3, :7].astype(dtype) for i, dtype in enumerate(kinds)}
    writer = gguf.GGUFWriter("a.gguf", "test")
    writer.add_custom_alignment(128)
    writer.add_array("nested", [["a", "b"], ["c"]])
    writer.add_float32("scale", 0.5)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.add_tensor("odd", np.zeros((1, 84), np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q2_K)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    found = report("inspect", "a.gguf")
    assert "Q2_K" in found["warnings"][0]
    assert {"key": "scale", "value": "0.5"} in found["cases"][0]["metadata"]
    for name, array in arrays.items():
        assert_holds(f"a.gguf:{name}", **{name: array})
    Path("a.gguf").write_bytes(Path("a.gguf").read_bytes()[:-400])
    assert "truncated" in refusal("inspect", "a.gguf")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("llama"))


@torch.no_grad()
def test_a_models_output_and_its_processors(model):
    tokens = torch.arange(5, 12)[None]
    output = model(tokens)
    torch.save(output, "output.pt")
    assert_holds("output.pt", logits=output.logits.numpy())
    for kind in (transformers.BatchFeature, transformers.BatchEncoding):
        torch.save(kind({"input_ids": tokens}), "inputs.pt")
        np.testing.assert_array_equal(logitcheck.load("inputs.pt")["input_ids"], tokens)
    torch.save(model, "model.pt")
    assert "refused" in refusal("inspect", "model.pt")


@torch.no_grad()
def test_the_steps_of_generate_are_joined(model):
    settings = {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(torch.arange(5, 19).reshape(2, 7), **settings)
    torch.save(output, "generated.pt")
    tokens = output.sequences[:, :-1]
    golden = save(
        "golden.safetensors",
        model(tokens).logits.numpy(),
        {"prefill_rows": "7"},
        tokens=tokens.numpy(),
    )
    found = report("compare", golden, "generated.pt", "--max-kl-div=1e-9")
    assert found["passed"] and [case["compared_rows"] for case in found["cases"]] == [4, 4]
    assert report("diagnose", golden, "generated.pt")["passed"]
    assert report("compare", "generated.pt", golden, "--max-kl-div=1e-9")["passed"]


def test_sglangs_dumper_folder():
    Path("dump").mkdir()
    names = [
        "step=0___rank=0___dump_index=1___name=mlp___layer_id=0",
        "step=0___rank=0___dump_index=2___name=logits",
        "step=1___rank=0___dump_index=3___name=logits",
    ]
    for name in names:
        torch.save(
            {"value": torch.from_numpy(GOLDEN), "meta": {"step": 0, "name": "x"}}, f"dump/{name}.pt"
        )
    assert_holds("dump", **dict.fromkeys(["mlp.layer_id=0", "logits", "step=1/logits"], GOLDEN))
