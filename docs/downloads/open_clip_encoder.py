"""An encoder with word maps for open_clip, tried on a small random model of open_clip 4.3."""

import open_clip
import torch
from torch.nn.functional import linear, scaled_dot_product_attention

from structscore import CropSegmentScorer


class OpenClip:
    center_crop = True  # as open_clip's preprocessing does for this model

    def __init__(self, name="ViT-B-16", weights="laion2b_s34b_b88k"):
        self.model, _, self.prepare = open_clip.create_model_and_transforms(name, weights)
        self.model.eval().requires_grad_(False)
        self.tokenize = open_clip.get_tokenizer(name)
        self.cache_key = f"open_clip/{name}/{weights}"

    def encode_texts(self, texts):
        return self.model.encode_text(self.tokenize(texts))

    def encode_images(self, images):
        return self.model.encode_image(torch.stack([self.prepare(image) for image in images]))

    def encode_patches(self, images):
        tower, inputs = self.model.visual, []
        last = tower.transformer.resblocks[-1]
        with last.ln_1.register_forward_hook(lambda layer, args, output: inputs.append(output)):
            wholes = self.encode_images(images)
        projected = linear(inputs[0], last.attn.in_proj_weight, last.attn.in_proj_bias)
        query, _, value = projected.unflatten(-1, (3, last.attn.num_heads, -1)).permute(
            2, 0, 3, 1, 4
        )
        mixed = scaled_dot_product_attention(query, query, value).transpose(1, 2).flatten(2)
        return wholes, tower.ln_post(last.attn.out_proj(mixed))[:, 1:] @ tower.proj


scorer = CropSegmentScorer(OpenClip())
