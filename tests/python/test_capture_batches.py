"""A captured batch says which prompt each row belongs to."""

import numpy as np
import pytest
import torch
import transformers

import logitcheck

TOKENS = torch.tensor([[5, 6, 7, 8, 9], [0, 0, 11, 12, 13]])
MASK = (TOKENS != 0).long()
STEPS = {"min_new_tokens": 3, "max_new_tokens": 3, "do_sample": False, "pad_token_id": 0}
ENTRIES = "0x5,1x5,0x1,1x1,0x1,1x1"


@pytest.fixture
def model():
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    return transformers.LlamaForCausalLM(config).eval().requires_grad_(False)


def generate(model, tokens, mask=None, **options):
    with logitcheck.capture(model) as dump:
        model.generate(tokens, attention_mask=mask, **STEPS, **options)
    return dump


def test_decoded_rows_keep_their_entries(model):
    dump = generate(model, TOKENS, MASK)
    assert dump["tokens"][:10].tolist() == TOKENS.flatten().tolist()
    assert dump["attention_mask"].tolist() == [*MASK.flatten().tolist(), 1, 1, 1, 1]
    assert dump["position_ids"][7:].tolist() == [0, 1, 2, 5, 3, 6, 4]
    assert dump["logits"].shape == (14, 64)
    dump.save("own.safetensors")
    logitcheck.save("given.safetensors", dump, dump.metadata)
    for path in ("own.safetensors", "given.safetensors"):
        metadata = logitcheck.load(path).metadata
        assert (metadata["row_entries"], metadata["prefill_rows"]) == (ENTRIES, "10")
    assert generate(model, TOKENS[:1]).row_entries is None


def test_beams_claim_no_entries(model):
    with pytest.warns(UserWarning, match="beam search"):
        dump = generate(model, TOKENS, MASK, num_beams=3)
    assert dump.row_entries is None and len(dump["tokens"]) == 6 * 7


def test_new_prompts_are_new_entries(model):
    with logitcheck.capture(model) as dump:
        model(TOKENS, MASK)
        model(TOKENS[:1, :3])
    assert dump.row_entries == "0x5,1x5,2x3"


def test_embeddings_give_rows_without_tokens(model):
    dump = generate(model, None, MASK, inputs_embeds=model.get_input_embeddings()(TOKENS))
    assert (dump.row_entries, dump.metadata["prefill_rows"]) == (ENTRIES, "10")
    assert "tokens" not in dump  # only the decoded rows have any
    assert len(dump["attention_mask"]) == len(dump["position_ids"]) == len(dump["logits"]) == 14


def test_added_tokens_give_entries():
    with logitcheck.capture() as dump:
        dump.add("tokens", np.ones((2, 40), int))
        dump.add("input_ids", np.ones((2, 1), int))
        assert (dump.row_entries, dump["tokens"].shape) == ("0x40,1x40,0x1,1x1", (82,))
        with pytest.warns(UserWarning, match="resized"):
            dump.add("tokens", np.ones((1, 1), int))
    assert dump.row_entries is None


def test_a_padded_batch_matches_single_prompts_layer_by_layer(model):
    singles = [generate(model, row[row != 0][None]) for row in TOKENS]
    batch = generate(model, TOKENS, MASK)
    batch.save("batch.safetensors")
    for pair in ((singles, batch), (batch, singles), (singles, "batch.safetensors")):
        logitcheck.assert_close(*pair, max_kl_div=1e-8)
        found = logitcheck.diagnose(*pair)
        assert found, found
    model.model.layers[1].mlp.down_proj.weight.mul_(1.5)
    with logitcheck.capture(model) as faulty:
        cache = model(TOKENS, MASK, position_ids=(MASK.cumsum(1) - 1).clamp(0)).past_key_values
        for step, tokens in enumerate(batch["tokens"][10:].reshape(2, 2, 1)):
            mask = torch.nn.functional.pad(MASK, (0, step + 1), value=1)
            model(tokens, mask, MASK.sum(1, keepdim=True) + step, cache)
    assert logitcheck.diagnose(singles, faulty).stage == "model.layers.1.mlp"
