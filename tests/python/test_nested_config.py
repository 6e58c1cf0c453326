"""`capture` finds the vision ids of a model that joins several."""

import pytest

import logitcheck

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


class Omni(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.config = transformers.Qwen2_5OmniConfig(thinker_config={"image_token_index": 51})

    def forward(self, input_ids):
        return torch.zeros(*input_ids.shape, 60)


def test_the_thinkers_ids_are_recorded():
    model = Omni()
    with logitcheck.capture(model) as dump:
        model(input_ids=torch.tensor([[1, 51, 51, 2]]))
    assert dump.metadata["vision_token_ids"].split(",")[2] == "51"
