"""Faults that are planted in the models' own code, and not through the replay's candidates."""

import pytest
import torch
from tiny_models import CONFIGS, Edit, only, replay, run

ATTENTION = "llama.LlamaAttention.forward"
NEIGHBOURS = "torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)"
REST = "attn_output, attn_weights = attention_interface("


def before_attention(code):
    return Edit(ATTENTION, REST, f"{code}\n    {REST}")


def frequencies(family, name, new):
    return Edit(f"{family}.{name}RotaryEmbedding.forward", "self.inv_freq[", f"({new})[")


def base(family, name, old, new):
    return frequencies(family, name, f"self.inv_freq ** (__import__('math').log({new}, {old}))")


def widen_window(model):
    model.config.sliding_window += 1


# The cause, the family, the stage after "layers.", the fitted value, and how the port is run.
FAULTS = [
    (
        "qk-norm",
        "gemma3_text",
        "0.self_attn",
        None,
        [
            Edit(
                "gemma3.Gemma3Attention.forward",
                "query_states = self.q_norm(query_states)\n"
                "    key_states = self.k_norm(key_states)",
                "pass",
            )
        ],
    ),
    (
        "attention-scale",
        "gemma3_text",
        "0.self_attn",
        1.5**0.5,
        [Edit("gemma3.Gemma3Attention.forward", "self.scaling", "self.head_dim ** -0.5")],
    ),
    (
        "attention-scale",
        "llama",
        "1.self_attn",
        1.06,
        [Edit(ATTENTION, "self.scaling", "self.scaling * (1.06 if self.layer_idx == 1 else 1)")],
    ),
    (
        "kv-head-mapping",
        "llama",
        "0.self_attn",
        None,
        [
            before_attention(
                "key_states, value_states = "
                "(x.repeat(1, 2, 1, 1) for x in (key_states, value_states)); "
                "self.num_key_value_groups = 1"
            )
        ],
    ),
    (
        "causal-mask-missing",
        "llama",
        "0.self_attn",
        None,
        [before_attention("attention_mask, self.is_causal = None, False")],
    ),
    ("sliding-window", "mistral", "0.self_attn", 17, [widen_window]),
    (
        "sliding-window",
        "llama",
        "0.self_attn",
        21,
        [
            before_attention(
                "n = key_states.shape[2]; seen = torch.ones(n, n).tril().triu(-20).bool(); "
                "attention_mask = seen[None, None, -query_states.shape[2]:]"
            )
        ],
    ),
    ("padding-attended", "llama", "0.self_attn", None, [before_attention("attention_mask = None")]),
    (
        "kv-cache",
        "llama",
        "0.self_attn",
        None,
        [
            before_attention(
                "if query_states.shape[2] == 1: "
                "key_states, value_states = key_states[:, :, :-1], value_states[:, :, :-1]"
            )
        ],
    ),
    ("rope-theta", "phi3", "0.self_attn", 75000, [base("phi3", "Phi3", 1e4, 75000)]),
    ("rope-theta", "gpt_neox", "0.attention", 2500, [base("gpt_neox", "GPTNeoX", 1e4, 2500)]),
    (
        "rope-theta",
        "qwen3_vl",
        "0.self_attn",
        1e6,
        [
            Edit(
                "qwen3_vl.Qwen3VLTextRotaryEmbedding.forward",
                "self.inv_freq[",
                "(self.inv_freq ** 0.895660)[",
            )
        ],
    ),
    (
        "rope-scaling",
        "llama",
        "0.self_attn",
        3,
        [frequencies("llama", "Llama", "self.inv_freq / 3")],
    ),
    (
        "rope-precision",
        "llama",
        "0.self_attn",
        None,
        [frequencies("llama", "Llama", "self.inv_freq.bfloat16()")],
    ),
    (
        "rope-interleaved",
        "llama",
        "0.self_attn",
        None,
        [
            Edit("llama.rotate_half", "torch.cat((-x2, x1), dim=-1)", NEIGHBOURS),
            Edit(
                "llama.LlamaRotaryEmbedding.forward",
                "torch.cat((freqs, freqs), dim=-1)",
                "freqs.repeat_interleave(2, -1)",
            ),
        ],
    ),
    (
        "rotary-width",
        "gpt_neox",
        "0.attention",
        None,
        [frequencies("gpt_neox", "GPTNeoX", "1e4 ** -(torch.arange(16) / 16)")],
    ),
    (
        "mrope-sections",
        "qwen3_vl",
        "0.self_attn",
        None,
        [
            Edit(
                "qwen3_vl.Qwen3VLTextRotaryEmbedding.forward",
                "cos = freqs.cos()",
                "parts = [part[i] for i, part in enumerate(freqs.split([6, 5, 5], -1))]; "
                "freqs = torch.cat(parts, -1).expand_as(freqs); cos = freqs.cos()",
            )
        ],
    ),
    (
        "activation-function",
        "gemma3_text",
        "0.mlp",
        None,
        [Edit("gemma3.Gemma3MLP.forward", "self.act_fn(", "nn.functional.silu(")],
    ),
    (
        "activation-function",
        "gpt2",
        "h.0.mlp",
        None,
        [
            Edit(
                "gpt2.GPT2MLP.forward",
                "self.act(hidden_states)",
                "hidden_states * torch.sigmoid(1.702 * hidden_states)",
            )
        ],
    ),
    (
        "gate-up-swapped",
        "phi3",
        "0.mlp",
        None,
        [Edit("phi3.Phi3MLP.forward", "gate, up_states =", "up_states, gate =")],
    ),
    (
        "router-normalisation",
        "qwen2_moe",
        "0.mlp",
        None,
        [Edit("qwen2_moe.Qwen2MoeTopKRouter.forward", "self.norm_topk_prob", "True")],
    ),
    (
        "shared-expert",
        "qwen2_moe",
        "0.mlp",
        None,
        [
            Edit(
                "qwen2_moe.Qwen2MoeSparseMoeBlock.forward",
                "expert_output + shared_expert_output",
                "expert_output",
            )
        ],
    ),
    (
        "norm-eps",
        "phi3",
        "0.input_layernorm",
        4e-4,
        [Edit("phi3.Phi3RMSNorm.forward", "self.variance_epsilon", "0.00041")],
    ),
    (
        "weight-transposed",
        "llama",
        "0.self_attn",
        None,
        [Edit(ATTENTION, "self.o_proj(attn_output)", "attn_output @ self.o_proj.weight")],
    ),
    (
        "residual-dropped",
        "llama",
        "layers.0",
        None,
        [
            Edit(
                "llama.LlamaDecoderLayer.forward",
                "residual + hidden_states\n    return",
                "hidden_states\n    return",
            )
        ],
    ),
    (
        "head-tied",
        "llama",
        "logits",
        None,
        [
            Edit(
                "llama.LlamaForCausalLM.forward",
                "logits = self.lm_head(",
                "self.lm_head.weight = self.model.embed_tokens.weight; logits = self.lm_head(",
            )
        ],
    ),
    (
        "position-table",
        "idefics3",
        "vision_model.embeddings",
        None,
        [
            Edit(
                "idefics3.Idefics3VisionEmbeddings.forward",
                "pos_ids.reshape(",
                "pos_ids.transpose(1, 2).reshape(",
            )
        ],
    ),
    (
        "pixel-shuffle",
        "idefics3",
        "connector",
        None,
        [
            Edit(
                "idefics3.Idefics3Connector.pixel_shuffle",
                "x.view(bsz, height, width, embed_dim)",
                "x.view(bsz, height, width, embed_dim).transpose(1, 2).contiguous()",
            )
        ],
    ),
    (
        "features-shifted",
        "idefics3",
        "0.input_layernorm",
        None,
        [
            Edit(
                "idefics3.Idefics3Model.inputs_merger",
                "masked_scatter(special_image_mask",
                "masked_scatter(special_image_mask.roll(1, 1)",
            )
        ],
    ),
    (
        "image-repeated",
        "idefics3",
        "0.input_layernorm",
        None,
        [
            Edit(
                "idefics3.Idefics3Model.inputs_merger",
                "mask, image_hidden_states)",
                "mask, image_hidden_states[:1].repeat(5, 1, 1))",
            )
        ],
    ),
]

# These are tried only where the port has not dumped its pixels.
PIXEL_FAULTS = [
    ("tile-order", lambda x: x.roll(1, 1)),
    ("image-order", lambda x: x.flip(1)),
    ("mean-std", lambda x: (x + 1) / 2),
    ("bgr", lambda x: x.flip(2)),
]


def faulty_port(cause, family, steps, dtype):
    edits = [step for step in steps if isinstance(step, Edit)]
    change = next((step for step in steps if callable(step)), None)
    padding = 5 if cause == "padding-attended" else 0
    return run(family, *edits, dtype=dtype, change=change, padding=padding)


def check_value(cause, value):
    if value is not None:
        room = {"norm-eps": 0.2, "sliding-window": 0, "attention-scale": 0.01}.get(
            cause["id"], 0.05
        )
        assert cause["value"] == pytest.approx(value, rel=room)


@pytest.mark.parametrize(
    ("cause", "family", "stage", "value", "steps", "dtype"),
    [
        pytest.param(*fault, dtype, id=f"{fault[0]}-{fault[1]}-{dtype}")
        for fault in FAULTS
        for dtype in (torch.bfloat16, torch.float32)
        # So few values cannot lift so small a change out of bfloat16's noise.
        if (fault[0], dtype) != ("rope-precision", torch.bfloat16)
    ],
)
def test_a_fault_gets_its_stage_its_cause_and_its_value(cause, family, stage, value, steps, dtype):
    found = replay(family, faulty_port(cause, family, steps, dtype))
    assert found.causes == [cause], str(found)
    assert found.stage.endswith(stage), str(found)
    assert [fault["cause"] for fault in found.report["replay"]["faults"]] == [cause], str(found)
    assert found.report["replay"]["explains_logits"], str(found)
    check_value(found.report["causes"][0], value)


@pytest.mark.parametrize(
    ("cause", "family", "value", "steps"),
    [
        pytest.param(cause, family, value, steps, id=f"{cause}-{family}")
        for cause, family, stage, value, steps in FAULTS
        if stage.startswith("0.") and cause not in ("rope-precision", "norm-eps")
    ],
)
def test_logits_alone_give_the_cause(cause, family, value, steps):
    port = only(faulty_port(cause, family, steps, torch.bfloat16), lambda name: False)
    found = replay(family, port)
    assert (found.stage, found.causes) == ("logits", [cause]), str(found)
    check_value(found.report["causes"][0], value)


@pytest.mark.parametrize(("cause", "edit"), PIXEL_FAULTS, ids=[cause for cause, _ in PIXEL_FAULTS])
def test_logits_alone_give_a_cause_in_the_pixels(cause, edit):
    port = only(run("idefics3", dtype=torch.bfloat16, pixels=edit), lambda name: False)
    assert replay("idefics3", port).causes == [cause]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("family", CONFIGS)
def test_a_healthy_port_passes_in_three_passes(family, dtype):
    port = run(family, dtype=dtype, change=lambda model: model.set_attn_implementation("eager"))
    floor = {"noise_floor": run(family, dtype=dtype)} if family.endswith("moe") else {}
    found = replay(family, port, **floor)
    assert found, str(found)
    assert found.report["replay"]["passes"] == 3
    assert len(found.report["replay"]["steps"]) == len(found.report["steps"])
    assert not [warning for warning in found.report["warnings"] if "replay" in warning]
