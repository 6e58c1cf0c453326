"""`golden --decode-steps` checks its decoded rows against one prefill."""

import runpy
from pathlib import Path

import pytest

import logitcheck
from logitcheck.golden import main

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TINY = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tiny_qwen3_vl.py"))
OUT = Path("golden.safetensors")


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    model = TINY["save_model"](tmp_path_factory.mktemp("model"))
    common = [f"--model-id={model}", f"-o={OUT}", "--prompts=A few words", "--decode-steps=3"]
    return lambda *flags: main([*common, *flags])


@pytest.fixture
def position_from_the_caller(monkeypatch):
    """As in transformers 4: a decoded token is at position 0 unless `cache_position` is given."""
    forward = transformers.Qwen3VLForConditionalGeneration.forward

    def install(is_declared):
        def declared(self, input_ids=None, cache_position=None, **inputs):
            if input_ids.shape[1] == 1:
                position = torch.tensor(0) if cache_position is None else cache_position
                inputs["position_ids"] = position.expand(3, 1, 1)
            return forward(self, input_ids=input_ids, **inputs)

        def undeclared(self, input_ids=None, **inputs):
            return declared(self, input_ids, **inputs)

        patched = declared if is_declared else undeclared
        monkeypatch.setattr(transformers.Qwen3VLForConditionalGeneration, "forward", patched)

    return install


def test_a_model_that_needs_the_position_gets_it(golden, position_from_the_caller):
    position_from_the_caller(is_declared=True)
    assert golden() == 0
    dump = logitcheck.load(OUT)
    assert dump["position_ids"][0].tolist() == list(range(len(dump["tokens"])))


@pytest.mark.parametrize("flags", [(), ("--store=hidden",)])
def test_wrong_decoded_rows_are_not_saved(golden, position_from_the_caller, capsys, flags):
    position_from_the_caller(is_declared=False)
    assert golden(*flags) == 2
    assert "differ from one prefill" in capsys.readouterr().err
    assert not OUT.exists()


@pytest.mark.parametrize(
    "flag", ["--store=hidden", "--hf-load-dtype=bf16", "--hf-load-dtype=float16"]
)
def test_rounding_is_no_difference(golden, flag):
    assert golden(flag) == 0
