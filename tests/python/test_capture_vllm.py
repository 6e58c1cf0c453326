"""`capture` on a model that is called as vLLM calls its own."""

import pytest
import torch
from torch import nn

import logitcheck


class Layer(nn.Linear):
    def forward(self, positions, hidden_states, residual):
        residual = hidden_states if residual is None else hidden_states + residual
        return super().forward(residual), residual


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed_tokens, self.lm_head = nn.Embedding(20, 8), nn.Linear(8, 20)
        self.layers = nn.ModuleList(Layer(8, 8) for _ in range(2))

    def embed_input_ids(self, input_ids):
        return self.embed_tokens(input_ids)

    def forward(self, input_ids, positions, inputs_embeds=None):
        hidden, residual = (
            self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds,
            None,
        )
        for layer in self.layers:
            hidden, residual = layer(positions, hidden, residual)
        return hidden + residual

    def compute_logits(self, hidden_states):
        return self.lm_head(hidden_states)


TOKENS = torch.tensor([7, 3, 9, 4])


def step(model, start, stop):
    embeddings = model.embed_input_ids(TOKENS[start:stop])
    return model(input_ids=None, positions=torch.arange(start, stop), inputs_embeds=embeddings)


def test_tokens_residuals_and_logits():
    model = Model()
    with logitcheck.capture(model) as dump:
        hidden = torch.cat([step(model, 0, 3), step(model, 3, 4)])
    assert dump["tokens"].equal(TOKENS) and dump.metadata["prefill_rows"] == "3"
    assert dump["layers.1"].equal(hidden)
    torch.testing.assert_close(dump["logits"], model.lm_head(hidden))


def test_what_cannot_be_told_raises():
    model = Model()
    with pytest.raises(logitcheck.Error, match="tokens are not known"), logitcheck.capture(model):
        model(None, torch.arange(4), torch.zeros(4, 8))
    with pytest.raises(logitcheck.Error, match="prefix_caching"), logitcheck.capture(model):
        step(model, 2, 4)
