"""A judge that runs on this machine: any image-text-to-text model of transformers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from cachetools import cached
from PIL import Image
from scipy.special import logsumexp

from ..._locks import Lock
from ...encoders._api import (
    Checkpoint,
    Weights,
    choose_device,
    choose_hardware,
    default_settings,
    disk_cache,
    fingerprint,
    model_identity,
    side_by_side,
)
from ...samples._api import Picture
from .prompt import (
    DEFAULT_JUDGE,
    INSTRUCTION,
    WORDS,
    check_answered,
    limit_size,
    prompt_for,
    word_of,
)
from .tree import grow_trees
from .tuned import TunedSmolVLM, can_tune

_DEFAULT_IDENTITY = f"{DEFAULT_JUDGE}@753c1752602b5e739af7a7fa6947a635051897a3"
_DEFAULT_FINGERPRINT = "3bf499bb395551b4a65accd32c6c7af1"
# These are shown any image as one square of a fixed size.
_ONE_SQUARE_MODELS = ("idefics3", "smolvlm")
# These give every token one position and plain causal attention, so their prompts can be a tree.
_TREE_MODELS = ("idefics3", "smolvlm", "llava")
_TREE_DECODERS = ("llama", "qwen2")

# A tokenizer fails if two threads use it at once, and a pass through transformers hooks the model.
_lock = Lock()


class LocalJudge:
    """Reads the log odds of yes from the logits that follow the model's chat template."""

    def __init__(self, checkpoint: Checkpoint, device: str, precision: str) -> None:
        self._checkpoint, self.name, self.probe_store = checkpoint, checkpoint.source, disk_cache()
        is_default = checkpoint.once("is the default judge", lambda: _is_default(checkpoint))
        place, config = choose_device(device), checkpoint.config
        try:
            hardware = choose_hardware(
                place, precision, can_tune=can_tune(config), is_measured=is_default
            )
        except ValueError:
            raise ValueError(
                f"precision={precision!r} needs a SmolVLM model, device='cpu' and an x86 CPU with "
                "AVX2. Use precision='auto'."
            ) from None
        # A model that was not trained in float16 may overflow in it, as Gemma 3 does.
        fits_float16 = is_default or "float16" in (config.get("dtype"), config.get("torch_dtype"))
        if precision == "auto" and hardware.numbers == "float16" and not fits_float16:
            hardware = replace(hardware, numbers="bfloat16")
        self._hardware = replace(hardware, takes_shortcuts=False)
        self.identity = f"{model_identity(self.name)}:{self._hardware.precision}:{INSTRUCTION}"

    def run(self, ask: Callable[[Any], Any], images: Sequence[Any]) -> Iterator[Any]:
        """Yield ``ask(image)`` for each in order. The tuned runtime takes several at once."""
        return side_by_side(ask, images) if self._hardware.is_tuned else map(ask, images)

    def answer(self, picture: Picture, questions: Sequence[str], kept: Any) -> Iterator[Any]:
        """Yield the questions and answers of each pass."""
        # The settings hold only while a pass runs, and not while the caller has its answers.
        next_pass = default_settings()(partial(next, self._passes(picture, questions, kept), None))
        waiting = iter(questions)
        while (logits := next_pass()) is not None:
            rows = zip(logits.cpu().float().numpy(), waiting, strict=False)
            yield [(question, self._chat.log_odds(question, row)) for row, question in rows]

    def _passes(
        self, picture: Picture, questions: Sequence[str], kept: Any
    ) -> Iterator[torch.Tensor]:
        chat, image = self._chat, picture.read()
        if self._checkpoint.config["model_type"] not in _ONE_SQUARE_MODELS:
            image = limit_size(image)
        with _lock:
            prompts = list(map(chat.render, questions))
        features: dict[None, Any] = {}
        if not _reads_trees(self._checkpoint.config):
            for prompt in prompts:
                with _lock:
                    inputs = chat.inputs(image, prompt)
                yield self._logits(inputs, [-1], features)
            return
        with _lock:
            inputs = chat.inputs(image, blank := chat.render(""))
            start = inputs["input_ids"][0, : -len(chat.ids_after_image(blank))].tolist()
            trees = list(grow_trees(start + chat.ids_after_image(prompt) for prompt in prompts))
        if self._hardware.is_tuned:
            model = self._checkpoint.once(("tuned judge", self._hardware), self._load_tuned)
            key = f"image tokens:{self.identity}:{picture.pixel_key}"
            if (tokens := kept.get([key]).get(key)) is None:
                kept.put({key: (tokens := model.look(inputs["pixel_values"][0]).numpy())})
            yield from (model.logits(torch.tensor(tokens), tree) for tree in trees)
            return
        for tree in trees:
            inputs.update(
                input_ids=torch.tensor([tree.ids]),
                position_ids=torch.tensor([tree.positions]),
                # This is added to the attention logits, and has axes for the batch and the heads.
                attention_mask=torch.where(tree.sees(), 0, -torch.inf)[None, None],
            )
            yield self._logits(inputs, tree.ends, features)

    def _logits(self, inputs: Any, ends: list[int], features: dict[None, Any]) -> torch.Tensor:
        """Run transformers, and its output layer only on the last token of each prompt.

        The image's ``features`` are computed in its first pass, and reused in the others.
        """
        from transformers import AutoModelForImageTextToText

        device, dtype = self._hardware.device, self._hardware.dtype
        load = partial(self._checkpoint.network, device, dtype, AutoModelForImageTextToText)
        network = self._checkpoint.once(("judge", device, dtype), load)
        head, model = network.get_output_embeddings(), network.base_model
        look = cached(features, lambda *_, **__: None)(type(model).get_image_features)
        with (
            _lock,
            head.register_forward_pre_hook(lambda _, states: states[0][:, ends]),
            patch.object(model, "get_image_features", partial(look, model)),
        ):
            return network(**inputs.to(device=device, dtype=dtype), use_cache=False).logits[0]

    @property
    def _chat(self) -> Chat:
        return self._checkpoint.once("chat", lambda: Chat(self._checkpoint))

    def _load_tuned(self) -> TunedSmolVLM:
        # A folder may be one of the many that a training run saves.
        kept_as = None if self._checkpoint.is_folder else model_identity(self._checkpoint.source)
        return TunedSmolVLM(
            self._checkpoint, self._hardware, self._chat.yes + self._chat.no, kept_as
        )


def _reads_trees(config: dict[str, Any]) -> bool:
    decoder = config.get("text_config") or {}
    return (
        config.get("model_type") in _TREE_MODELS
        and decoder.get("model_type", "llama") in _TREE_DECODERS
        and not decoder.get("use_sliding_window")
    )


def _is_default(checkpoint: Checkpoint) -> bool:
    """Tell whether these are the default model's weights, under whatever name."""
    if model_identity(checkpoint.source) == _DEFAULT_IDENTITY:
        return True
    if not can_tune(checkpoint.config) or checkpoint.tower_config("text").get("hidden_size") != 960:
        return False
    weights = Weights(checkpoint)
    return fingerprint((name, weights[name]) for name in weights.names()) == _DEFAULT_FINGERPRINT


class Chat:
    """A model's own processor and chat template."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        from transformers import AutoConfig, AutoProcessor

        # This says if a model needs its own code, where AutoProcessor would return a tokenizer.
        checkpoint.load(AutoConfig.from_pretrained)
        self._name = checkpoint.source
        self._processor = processor = checkpoint.load(AutoProcessor.from_pretrained)
        if not (hasattr(processor, "image_processor") and processor.chat_template):
            raise ValueError(
                f"The judge {self._name!r} has no processor with a chat template for images. "
                f"Use an image-text-to-text model that follows instructions, such as "
                f"{DEFAULT_JUDGE!r}."
            )
        self._tokenizer = tokenizer = processor.tokenizer
        if checkpoint.config["model_type"] in _ONE_SQUARE_MODELS:
            # One square and no tiles, and no enlarging on the way there.
            processor.image_processor.do_image_splitting = False
            processor.image_processor.do_resize = False
        can_think = "enable_thinking" in str(processor.chat_template)
        self._no_thinking = {"enable_thinking": False} if can_think else {}
        added = tokenizer.added_tokens_decoder.values()
        controls = {*tokenizer.all_special_tokens, *(t.content for t in added if t.special)}
        self._controls = re.compile("|".join(map(re.escape, sorted(controls, key=len)[::-1])))
        self.yes, self.no = map(self._spellings, WORDS)

    def render(self, question: str) -> str:
        """Return the whole prompt, up to where the answer begins."""
        text = prompt_for(self._controls.sub(" ", question))
        content = [{"type": "image"}, {"type": "text", "text": text}]
        return self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=False,
            **self._no_thinking,
        )

    def log_odds(self, question: str, logits: np.ndarray) -> float:
        """Return the log odds of yes, from the logits of the answer's first token."""
        yes, no = logsumexp(logits[self.yes]), logsumexp(logits[self.no])
        with _lock:
            likeliest = self._tokenizer.decode(int(logits.argmax()))
        check_answered(self._name, question, likeliest, logsumexp([yes, no]) - logits.max())
        return float(yes - no)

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
