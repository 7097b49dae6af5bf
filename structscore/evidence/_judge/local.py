"""A judge that runs on this machine: any image-text-to-text model of transformers."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image

from ..._locks import Lock
from ...encoders._api import (
    Checkpoint,
    Weights,
    choose_device,
    choose_hardware,
    default_settings,
    fingerprint,
    model_identity,
)
from .prompt import DEFAULT_JUDGE, INSTRUCTION, WORDS, prompt_for, word_of
from .tree import PrefixTree, grow_trees
from .tuned import TunedSmolVLM, can_tune

_DEFAULT_IDENTITY = f"{DEFAULT_JUDGE}@753c1752602b5e739af7a7fa6947a635051897a3"
_DEFAULT_FINGERPRINT = "3bf499bb395551b4a65accd32c6c7af1"
# These give every token one position and plain causal attention, so their prompts can be a tree.
_TREE_MODELS = ("idefics3", "smolvlm", "llava")
_TREE_DECODERS = ("llama", "qwen2")
_IMAGES_KEPT = 128

# A tokenizer fails if two threads use it at once, and one pass already takes every core.
_lock = Lock()


class LocalJudge:
    """Reads the log odds of yes from the logits that follow the model's chat template."""

    def __init__(self, checkpoint: Checkpoint, device: str, precision: str) -> None:
        self._checkpoint = checkpoint
        self.name, identity = checkpoint.source, model_identity(checkpoint.source)
        self.known_as = checkpoint.once("judge's name", lambda: _known_as(checkpoint, identity))
        self._hardware = hardware = choose_hardware(
            choose_device(device),
            precision,
            can_tune=can_tune(checkpoint.config),
            is_measured=self.known_as == DEFAULT_JUDGE,
        )
        self.identity = f"{identity}:{hardware.precision}:{INSTRUCTION}"

    def answer(self, image: Image.Image, questions: Sequence[str]) -> Iterator[np.ndarray]:
        """Yield the answers of each pass."""
        passes = self._passes(image, questions)
        while True:
            with _lock, default_settings():
                if (logits := next(passes, None)) is None:
                    return
                parts = logits.float().split([len(ids) for ids in self._chat.answers], dim=1)
                yes, no = (part.logsumexp(dim=1).cpu().numpy() for part in parts)
            yield yes - no

    def _passes(self, image: Image.Image, questions: Sequence[str]) -> Iterator[torch.Tensor]:
        chat, config = self._chat, self._checkpoint.config
        prompts = map(chat.render, questions)
        decoder = config.get("text_config") or {}
        if not (
            config["model_type"] in _TREE_MODELS
            and decoder.get("model_type", "llama") in _TREE_DECODERS
            and not decoder.get("use_sliding_window")
        ):
            for prompt in prompts:
                yield self._logits(chat.inputs(image, prompt), [-1])
            return
        inputs = chat.inputs(image, blank := chat.render(""))
        start = inputs["input_ids"][0, : -len(chat.ids_after_image(blank))].tolist()
        for tree in grow_trees(start + chat.ids_after_image(prompt) for prompt in prompts):
            yield self._tree_logits(inputs, tree)

    def _tree_logits(self, inputs: Any, tree: PrefixTree) -> torch.Tensor:
        if self._hardware.is_tuned:
            model, seen = self._checkpoint.once(("tuned judge", self._hardware), self._load_tuned)
            pixels = inputs["pixel_values"][0]
            if (key := hashlib.sha256(pixels.contiguous().numpy()).digest()) not in seen:
                seen[key] = model.look(pixels)
            return model.logits(seen[key], tree)
        inputs["input_ids"] = torch.tensor([tree.ids])
        inputs["position_ids"] = torch.tensor([tree.positions])
        inputs["attention_mask"] = tree.mask(self._hardware.dtype)
        return self._logits(inputs, tree.ends)

    def _logits(self, inputs: Any, ends: list[int]) -> torch.Tensor:
        """Run transformers, and its output layer only on the last token of each prompt."""
        device, dtype = self._hardware.device, self._hardware.dtype
        network = self._checkpoint.once(("judge", device, dtype), self._load_network)
        head = network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][:, ends]):
            logits = network(**inputs.to(device=device, dtype=dtype), use_cache=False).logits
        return logits[0][:, self._chat.answer_ids]

    @property
    def _chat(self) -> Chat:
        return self._checkpoint.once("chat", lambda: Chat(self._checkpoint))

    def _load_network(self) -> Any:
        from transformers import AutoModelForImageTextToText

        hardware = self._hardware
        return self._checkpoint.network(
            hardware.device, hardware.dtype, AutoModelForImageTextToText
        )

    def _load_tuned(self) -> tuple[TunedSmolVLM, LRUCache[bytes, torch.Tensor]]:
        model = TunedSmolVLM(self._checkpoint, self._hardware, self._chat.answer_ids)
        return model, LRUCache(_IMAGES_KEPT)


def _known_as(checkpoint: Checkpoint, identity: str) -> str:
    """Return the default model's name for its weights, and for no others."""
    if identity == _DEFAULT_IDENTITY:
        return DEFAULT_JUDGE
    if can_tune(checkpoint.config) and checkpoint.tower_config("text").get("hidden_size") == 960:
        weights = Weights(checkpoint)
        if fingerprint((name, weights[name]) for name in weights.names()) == _DEFAULT_FINGERPRINT:
            return DEFAULT_JUDGE
    return identity if checkpoint.source == DEFAULT_JUDGE else checkpoint.source


class Chat:
    """A model's own processor and chat template."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        from transformers import AutoProcessor

        self._name = checkpoint.source
        self._processor = processor = checkpoint.load(AutoProcessor.from_pretrained)
        if not (hasattr(processor, "image_processor") and processor.chat_template):
            raise ValueError(
                f"The judge {self._name!r} has no processor with a chat template for images. "
                f"Use an image-text-to-text model that follows instructions, such as "
                f"{DEFAULT_JUDGE!r}."
            )
        self._tokenizer = tokenizer = processor.tokenizer
        if checkpoint.config["model_type"] in ("idefics3", "smolvlm"):
            # One square and no tiles, and no enlarging on the way there.
            processor.image_processor.do_image_splitting = False
            processor.image_processor.do_resize = False
        added = tokenizer.added_tokens_decoder.values()
        controls = {*tokenizer.all_special_tokens, *(t.content for t in added if t.special)}
        self._controls = re.compile("|".join(map(re.escape, sorted(controls, key=len)[::-1])))
        self.answers = [self._spellings(word) for word in WORDS]
        self.answer_ids = [token for ids in self.answers for token in ids]

    def render(self, question: str) -> str:
        """Return the whole prompt, up to where the answer begins."""
        text = prompt_for(self._controls.sub(" ", question))
        content = [{"type": "image"}, {"type": "text", "text": text}]
        return self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
        )

    def inputs(self, image: Image.Image, prompt: str) -> Any:
        """Return the model's inputs for one prompt."""
        has_start = prompt.startswith(self._tokenizer.bos_token or "\0")
        return self._processor(
            images=[[image]], text=[prompt], add_special_tokens=not has_start, return_tensors="pt"
        )

    def ids_after_image(self, prompt: str) -> list[int]:
        """Return the tokens that follow those of the image."""
        rest = prompt[prompt.index(self._processor.image_token) :]
        return self._tokenizer.encode(rest, add_special_tokens=False)[1:]

    def _spellings(self, word: str) -> list[int]:
        forms = [space + form for form in (word, word.title(), word.upper()) for space in ("", " ")]
        ids = {i for form in forms for i in self._tokenizer.encode(form, add_special_tokens=False)}
        if found := sorted(i for i in ids if word_of(self._tokenizer.decode(i)) == word):
            return found
        raise ValueError(f"The judge {self._name!r} has no token for {word!r}. Use another model.")
