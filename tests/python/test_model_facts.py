"""What `capture` and `golden` record of a model, so that its rows are judged rightly."""

import pytest

import logitcheck

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SIZES = {
    "vocab_size": 64,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
}


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("llama", {}, {}),
        ("mixtral", {"num_local_experts": 4}, {"experts": "4"}),
        ("mistral", {"sliding_window": 8}, {"attention_window": "8"}),
        ("qwen2", {"sliding_window": 8, "use_sliding_window": False}, {}),
    ],
)
def test_experts_and_windows(kind, settings, expected):
    config = transformers.AutoConfig.for_model(kind, **SIZES, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    with logitcheck.capture(model, modules=False) as dump:
        model(torch.tensor([[1, 2, 3]]))
    assert dump.metadata == expected


def test_the_markers_come_from_the_processor():
    from PIL import Image

    from logitcheck.golden._inputs import Encoder
    from logitcheck.golden._options import parse

    Image.new("RGB", (400, 90)).save("wide.png")
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    options = parse([f"--model-id={name}", "--image-paths=wide.png", "-o=golden.safetensors"])
    metadata = Encoder(name, options, {"wide.png": "wide.png"}).encode(options.prompts[0]).metadata
    ids = [int(text) for text in metadata["marker_token_ids"].split(",")]
    assert set(transformers.AutoTokenizer.from_pretrained(name).convert_ids_to_tokens(ids)) == {
        "<fake_token_around_image>",
        "<global-img>",
        *(f"<row_1_col_{column}>" for column in (1, 2, 3, 4)),
    }
