"""Holds `diagnose` to the right verdicts on a trained vision-language model, and times its replay.

SmolVLM-256M-Instruct runs as healthy ports, and in bfloat16 with faults in its own source code.
It takes about ten minutes on two cores, and ends with code 1 if a verdict is wrong.
"""

import argparse
import copy
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from edited_code import Edit, edited
from PIL import Image
from timing import markdown_table, note
from trained import MODEL, default_photo

import logitcheck

DECODE_STEPS = 8
TEXT, VISION = "model.text_model.layers", "model.vision_model.encoder.layers"


class Port(NamedTuple):
    name: str
    dtype: torch.dtype = torch.bfloat16
    attention: str = "sdpa"
    edit: Edit | None = None
    stage: str | None = None
    cause: str | None = None


PORTS = [
    Port("healthy"),
    Port("healthy, eager attention", attention="eager"),
    Port("healthy, float16", torch.float16),
    Port(
        "a softmax scale 5% high in one layer",
        edit=Edit(
            "llama.LlamaAttention.forward",
            "self.scaling",
            "self.scaling * (1.05 if self.layer_idx == 14 else 1)",
        ),
        stage=f"{TEXT}.14.self_attn",
        cause="attention-scale",
    ),
    Port(
        "a rotary base of 20,000",
        edit=Edit(
            "llama.LlamaRotaryEmbedding.forward",
            "self.inv_freq[",
            "(2e4 ** -(torch.arange(32) / 32))[",
        ),
        stage=f"{TEXT}.0.self_attn",
        cause="rope-theta",
    ),
    Port(
        "gate and up swapped",
        edit=Edit(
            "llama.LlamaMLP.forward",
            "self.gate_proj(x)) * self.up_proj(x)",
            "self.up_proj(x)) * self.gate_proj(x)",
        ),
        stage=f"{TEXT}.0.mlp",
        cause="gate-up-swapped",
    ),
    Port(
        "exact GELU in the vision tower",
        edit=Edit(
            "idefics3.Idefics3VisionMLP.forward", "self.activation_fn(", "nn.functional.gelu("
        ),
        stage=f"{VISION}.0.mlp",
        cause="activation-function",
    ),
]


def encode(photo: Path) -> dict[str, Any]:
    processor = transformers.AutoProcessor.from_pretrained(MODEL, do_image_splitting=False)
    content = [{"type": "image"}, {"type": "text", "text": "What stands out in this picture?"}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    return dict(processor(text=text, images=[Image.open(photo)], return_tensors="pt"))


def narrowed(reference: Any, port: Port) -> Any:
    """Products are summed in float32, as a GPU's are. Many CPUs take minutes over 16-bit ones."""

    def multiply(layer: Any, x: torch.Tensor) -> torch.Tensor:
        bias = None if layer.bias is None else layer.bias.float()
        return torch.nn.functional.linear(x.float(), layer.weight.float(), bias).to(x.dtype)

    model = copy.deepcopy(reference)
    model.set_attn_implementation(port.attention)
    for weight in model.parameters():
        weight.data = weight.data.to(port.dtype)
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = multiply.__get__(module)
    return model


def record(model: Any, inputs: dict[str, Any], decoded: list[int]) -> Any:
    """The first run fills `decoded`, and later ones follow it."""
    with logitcheck.capture(model) as dump:
        output = model(**inputs)
        for step in range(DECODE_STEPS):
            if step == len(decoded):
                decoded.append(int(output.logits[0, -1].argmax()))
            output = model(torch.tensor([[decoded[step]]]), past_key_values=output.past_key_values)
    return dump


def time_a_pass(model: Any, inputs: dict[str, Any], decoded: list[int]) -> float:
    tokens = torch.cat([inputs["input_ids"], torch.tensor([decoded])], 1)
    start = time.perf_counter()
    model(input_ids=tokens, pixel_values=inputs["pixel_values"], use_cache=False)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path)
    inputs = encode(parser.parse_args().photo or default_photo())
    auto = transformers.AutoModelForImageTextToText
    reference = auto.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)
    decoded: list[int] = []
    golden = record(reference, inputs, decoded)
    rows, wrong = [], 0
    for port in PORTS:
        note(port.name)
        with edited(port.edit) if port.edit else nullcontext():
            dump = record(narrowed(reference, port), inputs, decoded)
        plain = logitcheck.diagnose(golden, dump)
        one_pass = time_a_pass(reference, inputs, decoded)
        start = time.perf_counter()
        found = logitcheck.diagnose(golden, dump, replay=reference)
        seconds = time.perf_counter() - start
        is_right = (found.stage, found.causes) == (port.stage, [port.cause] if port.cause else [])
        is_right &= plain.stage in (None, port.stage)
        wrong += not is_right
        verdict = (
            f"{', '.join(found.causes) or found.stage or 'pass'}{'' if is_right else ': WRONG'}"
        )
        cost = [f"{seconds:.1f}", f"{seconds / one_pass:.1f}"]
        rows.append([port.name, plain.stage or "pass", verdict, *cost])
    print(markdown_table(["Port", "The dumps alone", "With a replay", "Seconds", "Passes"], rows))
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
