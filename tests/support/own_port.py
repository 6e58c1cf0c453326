"""A user's port of the small models, with the fault that its argument names."""

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from logitcheck.engines import Engine


class Port(Engine):
    def __init__(self, settings):
        super().__init__(settings)
        load = transformers.AutoModelForImageTextToText.from_pretrained
        self.model = load(settings.model, dtype=torch.float32)
        self.images = transformers.AutoProcessor.from_pretrained(settings.model).image_processor

    def read(self, path):
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
        colour = "green" if self.settings.argument == "green" else "white"
        return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")

    def run(self, prompt):
        inputs, shown = {"input_ids": torch.tensor(prompt.tokens)[None]}, {}
        assert "pixel_values" not in prompt.inputs
        if prompt.images:
            pictures = [self.read(path) for path in prompt.images]
            is_scaled = self.settings.argument != "bytes-unscaled"
            inputs |= self.images(pictures, do_normalize=is_scaled, return_tensors="pt")
            is_image = inputs["input_ids"] == self.model.config.image_token_id
            inputs["mm_token_type_ids"] = is_image.long()
            if self.settings.argument.startswith("bytes"):
                shown["pixel_values"] = [np.array(x).transpose(2, 0, 1) for x in pictures]
        with torch.no_grad():
            return shown | {"logits": self.model(**inputs).logits[0]}
