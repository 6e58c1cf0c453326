"""`check` and `record` against the real llama.cpp, whose build 9222 has faults of its own."""

import json

import gguf
import pytest
from command import ROOT, fields_of, run
from engines import GGUF, LLAMA_CPP, TINY, llama, llama_server, needs_llama_cpp, save_llama

import logitcheck

pytestmark = needs_llama_cpp


def check(tiny, *files, **options):
    spec = f"llama.cpp:{','.join(map(str, files))}"
    return logitcheck.check(tiny, spec, llama_cpp=LLAMA_CPP, threads=1, **options)


def probes_of(result):
    return {probe["name"]: probe for probe in result.report["probes"]}


def test_one_run_names_both_faults_of_its_pictures_and_passes_its_text(tiny, ggufs):
    text = ["short-text", "long-text", "chat", "token-by-token", "padded-batch", "flash-attention"]
    chosen = [*text, "wide-image", "transparent"]
    result = check(tiny, ggufs / "f32.gguf", ggufs / "mmproj.gguf", probes=chosen)
    probes = probes_of(result)
    assert {"letterbox", "position-table"} <= set(result.causes) and not result.report["findings"]
    assert len(set(result.causes)) == len(result.causes)
    assert [name for name in probes if probes[name]["passed"]] == text
    wide = probes["wide-image"]
    assert wide["stage"] == "pixels" and wide["kl"]["quantisation"] == 0
    assert wide["kl"]["preprocessing"] > 100 * wide["kl"]["arithmetic"] > 0
    assert result.report["engine"] == {
        "name": "llama.cpp",
        "version": "9222",
        "precision": "float16",
    }
    assert "the engine drops transparency" in repr(result)
    assert len(repr(result).splitlines()) < 50 and "letterbox" in result.html


def test_quantisation_is_reported_and_fails_only_a_given_limit(tiny, ggufs):
    result = check(tiny, ggufs / "f32-Q4_0.gguf", text_only=True)
    assert result.passed and not result.warnings, result
    probes = probes_of(result)
    assert all(x["kl"]["quantisation"] > 30 * x["kl"]["arithmetic"] for x in probes.values())
    assert probes["token-by-token"]["floor"] == "int8"
    limited = check(tiny, ggufs / "f32-Q4_0.gguf", probes="short-text", max_quantisation_kl=0.01)
    assert not limited and probes_of(limited)["short-text"]["stage"] == "quantisation"


def test_k_types_round_their_inputs_in_longer_blocks(tmp_path):
    model = save_llama(tmp_path / "model", width=256)
    for layer in model.model.layers:  # As in a trained model, a few channels set a block's scale.
        layer.post_attention_layernorm.weight.data[::256] = 24
        for product in (layer.mlp.gate_proj, layer.mlp.up_proj):
            product.weight.data[:, ::256] = 0
    model.save_pretrained(tmp_path / "model")
    llama(
        "quantize",
        GGUF["write_model"](tmp_path / "model", tmp_path / "f32.gguf"),
        "k.gguf",
        "Q4_K_M",
    )
    result = check(tmp_path / "model", "k.gguf", probes="token-by-token")
    assert result.passed, result


def test_quantisation_does_not_hide_a_rotary_base(tiny, ggufs):
    result = check(tiny, ggufs / "rope-Q4_0.gguf", probes="short-text,token-by-token")
    assert result.causes == ["rope-theta"] and not result and not result.obstacle
    assert result.report["causes"][0]["value"] == pytest.approx(2.5e6, rel=0.05)
    released = (ROOT / "tests/release/samples-0.2/reports/check.json").read_text()
    assert fields_of(json.loads(released)) <= fields_of(result.report)


def test_a_wrong_weight_is_no_quantisation(tiny, ggufs, tmp_path):
    damaged = tmp_path / "damaged.gguf"
    damaged.write_bytes((ggufs / "f32.gguf").read_bytes())
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(damaged, "r+").tensors}
    tensors["blk.1.ffn_down.weight"].data[:] *= 0.5
    result = check(tiny, damaged, probes="short-text")
    probe = probes_of(result)["short-text"]
    assert not result and result.causes == ["scaled"]
    assert probe["stage"] == "weights" and probe["kl"]["quantisation"] is None


def test_pictures_that_could_not_run_are_no_pass(tiny, ggufs, tmp_path):
    words = ["check", tiny, "--engine", f"llama.cpp:{ggufs}/f32.gguf", "--llama-cpp", LLAMA_CPP]
    done = run(*words, "--probes=short-text,exif", "--json=-", "--keep", tmp_path / "kept")
    report = json.loads(done.stdout)
    assert done.returncode == 2 and "--text-only" in done.stderr
    assert report["inconclusive"] and not report["passed"] and report["probes"][0]["passed"]
    kept = [tmp_path / f"kept/short-text.{role}.safetensors" for role in ("golden", "port")]
    assert logitcheck.compare(*kept, max_kl_div=1e-4)


def test_a_second_model_is_no_projector_and_the_precision_is_not_the_users(tiny, ggufs):
    with pytest.raises(logitcheck.Error, match=r"rope\.gguf is in the wrong place"):
        check(tiny, ggufs / "f32.gguf", ggufs / "rope.gguf", text_only=True)
    with pytest.raises(logitcheck.Error, match="leave --precision out"):
        check(tiny, ggufs / "f32.gguf", text_only=True, precision="float32")


def test_record_gives_a_goldens_rows_pixels_positions_and_layers(tiny, ggufs, tmp_path):
    from logitcheck.golden import main

    golden, port = tmp_path / "golden.safetensors", tmp_path / "port.safetensors"
    image = TINY["save_image"](tmp_path / "image.png")
    words = ["--model-id", tiny, "-o", golden, "--image-paths", image, "--activations"]
    assert main([*map(str, words), "--decode-steps=3"]) == 0
    spec = f"llama.cpp:{ggufs}/f32.gguf,{ggufs}/mmproj.gguf"
    done = run("record", golden, "--engine", spec, "--llama-cpp", LLAMA_CPP, "-o", port)
    assert done.returncode == 0 and "llama.cpp 9222 in float16" in done.stdout
    want, got = logitcheck.load(golden), logitcheck.load(port)
    assert got.metadata["prefill_rows"] == want.metadata["prefill_rows"]
    for name in ("tokens", "position_ids", "image_grid_thw"):
        assert (got[name] == want[name]).all()
    for name in ("logits", "pixel_values", "model.language_model.layers.2.self_attn"):
        assert got[name].shape == want[name].shape
    image.write_bytes(image.read_bytes() + b"\0")
    with pytest.raises(logitcheck.Error, match="not the picture that the golden was made from"):
        logitcheck.record(golden, spec, port, llama_cpp=LLAMA_CPP)


def test_llama_server_with_pictures(tiny, ggufs):
    flags = [
        "--mmproj",
        ggufs / "mmproj.gguf",
        "--image-min-tokens",
        "4",
        "--image-max-tokens",
        "64",
    ]
    with llama_server(ggufs / "f32.gguf", *flags) as url:
        result = logitcheck.check(tiny, url, probes="wide-image", replay_budget=0)
    assert probes_of(result)["wide-image"]["stage"] == "logits"  # its bars


@pytest.mark.parametrize(("file", "causes"), [("f32.gguf", []), ("rope.gguf", ["rope-theta"])])
def test_llama_server(tiny, ggufs, file, causes):
    with llama_server(ggufs / file) as url:
        result = logitcheck.check(tiny, url, probes="long-text,token-by-token", text_only=True)
    assert (result.passed, result.causes) == (not causes, causes), result
    assert result.report["engine"]["name"] == "llama-server"
    assert not any(probe["lower_bound"] for probe in result.report["probes"])
