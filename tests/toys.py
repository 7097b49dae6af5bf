"""A bag-of-words world small enough to score by hand, and tiny random-weight models."""

import json
import string

import numpy as np
from PIL import Image, ImageDraw

WORDS = ("red", "blue", "cat", "dog")
PIXELS = {
    "red cat": (255, 0, 0),
    "blue cat": (0, 0, 255),
    "red dog": (255, 255, 0),
    "blue dog": (0, 255, 255),
}


class BagOfWords:
    """An image is its mean redness, blueness, catness and dogness; a text counts those words."""

    def __init__(self, cache_key=None):
        self.cache_key = cache_key
        self.n_images = 0
        self.texts = []

    def encode_images(self, images):
        self.n_images += len(images)
        red, green, blue = np.array([np.asarray(i).mean(axis=(0, 1)) for i in images]).T / 255
        return np.column_stack([red, blue, 1 - green, green])

    def encode_texts(self, texts):
        self.texts += texts
        said = ([word.rstrip(".!") for word in text.lower().split()] for text in texts)
        return np.array([[own.count(word) for word in WORDS] for own in said])


def scene(*things, size=(32, 32)):
    """Draw the things as stripes of equal width, from left to right."""
    row = np.array([[PIXELS[thing] for thing in things]], dtype=np.uint8)
    return Image.fromarray(row).resize(size, Image.Resampling.NEAREST)


def swaps(n):
    """Return n two-by-two instances that only regions can solve."""
    sizes = [(32, 32 + i) for i in range(n)]
    images = [
        (scene("red cat", "blue dog", size=size), scene("blue cat", "red dog", size=size))
        for size in sizes
    ]
    return images, [("a red cat and a blue dog", "a blue cat and a red dog")] * n


def noise(seed, size=(300, 200)):
    """Return a smooth random picture."""
    coarse = np.random.default_rng(seed).integers(256, size=(6, 7, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


class Spotter:
    """Red is a cat, green a dog and blue a hat. Attributes and numbers mean nothing to it."""

    def encode_images(self, images):
        colours = np.array([np.asarray(image).mean(axis=(0, 1)) for image in images]) / 255
        return np.column_stack([colours, np.full(len(images), 0.1)])

    def encode_texts(self, texts):
        return np.array([[*(w in text for w in ("cat", "dog", "hat")), 0.1] for text in texts])


def draw(*discs, background=None):
    image = background or Image.new("RGB", (224, 224))
    for name, x, y, radius in discs:
        colour = {"cat": (255, 0, 0), "dog": (0, 255, 0), "hat": (0, 0, 255)}[name]
        ImageDraw.Draw(image).ellipse([x - radius, y - radius, x + radius, y + radius], colour)
    return image


def static():
    grey = np.random.default_rng(0).integers(2, size=(28, 28), dtype=np.uint8) * 60
    return Image.fromarray(grey).resize((224, 224), Image.Resampling.NEAREST).convert("RGB")


_TOWER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}


def _save(folder, model, *parts):
    import torch

    # The default initialisation leaves biases at zero, which would hide a dropped one.
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(torch.randn(parameter.shape, generator=generator) * 0.3)
    for part in (model, *parts):
        part.save_pretrained(folder)
    return folder


def _processor(name):
    import transformers

    return getattr(transformers, f"{name}Pil", None) or getattr(transformers, name)


def save_tiny_siglip(folder, image_size=32):
    """Write a first-generation SigLIP, with its own kind of tokenizer."""
    import sentencepiece
    from transformers import SiglipConfig, SiglipModel, SiglipTokenizer

    with open(folder / "spiece.model", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([string.ascii_lowercase, " ".join(WORDS)]),
            model_writer=file,
            model_type="char",
            vocab_size=30,
            minloglevel=2,
        )
    tokens = {"vocab_size": 32, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = SiglipConfig(
        text_config=_TOWER | tokens,
        vision_config=_TOWER | {"image_size": image_size, "patch_size": 8},
    )
    processor = _processor("SiglipImageProcessor")(size={"height": image_size, "width": image_size})
    return _save(
        folder, SiglipModel(config), SiglipTokenizer(str(folder / "spiece.model")), processor
    )


def save_tiny_clip(folder):
    from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

    letters = [letter + end for letter in string.ascii_lowercase + "." for end in ("", "</w>")]
    vocabulary = [*letters, "<|startoftext|>", "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(vocabulary)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    size = len(vocabulary)
    tokens = {"bos_token_id": size - 2, "eos_token_id": size - 1, "pad_token_id": size - 1}
    config = CLIPConfig(
        text_config=_TOWER | tokens | {"vocab_size": size},
        vision_config=_TOWER | {"image_size": 32, "patch_size": 8},
        projection_dim=16,
    )
    processor = _processor("CLIPImageProcessor")(size={"shortest_edge": 32}, crop_size=32)
    return _save(folder, CLIPModel(config), CLIPTokenizer.from_pretrained(folder), processor)


def save_tiny_naflex(folder, siglip):
    from tokenizers import Tokenizer, models, normalizers
    from transformers import GemmaTokenizerFast, Siglip2Config, Siglip2Model

    vocabulary = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *string.ascii_lowercase]
    letters = Tokenizer(models.BPE({t: i for i, t in enumerate(vocabulary)}, [], unk_token="<unk>"))
    letters.normalizer = normalizers.Replace(" ", "▁")
    options = {"add_bos_token": False, "add_eos_token": True, "padding_side": "right"}
    tokenizer = GemmaTokenizerFast(tokenizer_object=letters, **options)
    tokens = {"vocab_size": 32, "bos_token_id": 2, "eos_token_id": 1, "pad_token_id": 0}
    config = Siglip2Config(
        text_config=_TOWER | tokens, vision_config=_TOWER | {"num_patches": 16, "patch_size": 8}
    )
    processor = _processor("Siglip2ImageProcessor")(patch_size=8, max_num_patches=16)
    return _save(folder, Siglip2Model(config), tokenizer, processor)


def save_tiny_chinese_clip(folder, siglip):
    """Write an architecture that has no family here. Its text tower is a BERT."""
    from transformers import AutoTokenizer, ChineseCLIPConfig, ChineseCLIPModel

    config = ChineseCLIPConfig(
        text_config=_TOWER | {"vocab_size": 32},
        vision_config=_TOWER | {"image_size": 32, "patch_size": 8},
        projection_dim=16,
    )
    processor = _processor("ChineseCLIPImageProcessor")(size={"shortest_edge": 32}, crop_size=32)
    return _save(folder, ChineseCLIPModel(config), AutoTokenizer.from_pretrained(siglip), processor)


def save_tiny_yolos(folder):
    """Write an object detector."""
    from transformers import YolosConfig, YolosForObjectDetection

    config = YolosConfig(**_TOWER, image_size=[64, 64], patch_size=32, num_detection_tokens=4)
    return _save(folder, YolosForObjectDetection(config), _processor("YolosImageProcessor")())


class Plain:
    """A model used in the ordinary transformers way, as the reference."""

    def __init__(self, source):
        from transformers import AutoModel, AutoProcessor

        self.model = AutoModel.from_pretrained(source).float().eval().requires_grad_(False)
        self.processor = AutoProcessor.from_pretrained(source)

    def images(self, images):
        pixels = self.processor(images=list(images), return_tensors="pt")["pixel_values"]
        return self.unit(self.model.get_image_features(pixels))

    def texts(self, texts):
        if self.model.config.model_type == "clip":
            inputs = self.processor(
                text=texts, padding=True, truncation=True, max_length=77, return_tensors="pt"
            )
            return self.unit(self.model.get_text_features(**inputs))
        inputs = self.processor(
            text=texts, padding="max_length", truncation=True, max_length=64, return_tensors="pt"
        )
        return self.unit(self.model.get_text_features(inputs["input_ids"]))

    @staticmethod
    def unit(output):
        vectors = getattr(output, "pooler_output", output).numpy()
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
