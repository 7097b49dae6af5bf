"""A judge that runs on this machine: any image-text-to-text model of transformers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..._locks import Lock
from ...encoders._api import (
    Cache,
    Checkpoint,
    Store,
    Weights,
    choose_device,
    choose_hardware,
    default_settings,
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
from .tree import attention_mask, grow_trees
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
        self._checkpoint = checkpoint
        self.name, identity = checkpoint.source, model_identity(checkpoint.source)
        self.known_as = checkpoint.once("judge's name", lambda: _known_as(checkpoint, identity))
        options = {
            "can_tune": can_tune(checkpoint.config),
            "is_measured": self.known_as == DEFAULT_JUDGE,
        }
        place = choose_device(device)
        try:
            hardware = choose_hardware(place, precision, **options)
        except ValueError:
            raise ValueError(
                f"precision={precision!r} needs a SmolVLM model, device='cpu' and an x86 CPU with "
                "AVX2. Use precision='auto'."
            ) from None
        # A model that was not trained in float16 may overflow in it, as Gemma 3 does.
        saved = checkpoint.config.get("dtype") or checkpoint.config.get("torch_dtype")
        fits_float16 = saved == "float16" or self.known_as == DEFAULT_JUDGE
        if precision == "auto" and hardware.numbers == "float16" and not fits_float16:
            hardware = replace(hardware, numbers="bfloat16")
        self._hardware = replace(hardware, takes_shortcuts=False)
        self.identity = f"{identity}:{self._hardware.precision}:{INSTRUCTION}"

    def run(self, ask: Callable[[Any], Any], images: Sequence[Any]) -> Iterator[Any]:
        """Yield ``ask(image)`` for each in order. The tuned runtime takes several at once."""
        return side_by_side(ask, images) if self._hardware.is_tuned else map(ask, images)

    def answer(
        self, picture: Picture, questions: Sequence[str], kept: Cache | Store
    ) -> Iterator[np.ndarray]:
        """Yield the answers of each pass."""
        passes, waiting = self._passes(picture, questions, kept), iter(questions)
        while True:
            with default_settings():
                if (logits := next(passes, None)) is None:
                    return
                logits = logits.cpu().float()
                yes, no = (logits[:, ids].logsumexp(dim=1) for ids in self._chat.answers)
                highest, tokens = logits.max(dim=1)
                ratios = (yes.logaddexp(no) - highest).tolist()
            for ratio, token, question in zip(ratios, tokens.tolist(), waiting, strict=False):
                check_answered(self.name, question, self._chat.decode(token), ratio)
            yield (yes - no).numpy()

    def _passes(
        self, picture: Picture, questions: Sequence[str], kept: Cache | Store
    ) -> Iterator[torch.Tensor]:
        chat, image = self._chat, picture.read()
        if self._checkpoint.config["model_type"] not in _ONE_SQUARE_MODELS:
            image = limit_size(image)
        with _lock:
            prompts = list(map(chat.render, questions))
        features: list[Any] = []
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
            inputs["input_ids"] = torch.tensor([tree.ids])
            inputs["position_ids"] = torch.tensor([tree.positions])
            inputs["attention_mask"] = attention_mask(tree.sees(), self._hardware.dtype)
            yield self._logits(inputs, tree.ends, features)

    def _logits(self, inputs: Any, ends: list[int], features: list[Any]) -> torch.Tensor:
        """Run transformers, and its output layer only on the last token of each prompt."""
        device, dtype = self._hardware.device, self._hardware.dtype
        network = self._checkpoint.once(("judge", device, dtype), self._load_network)
        head = network.get_output_embeddings()
        with (
            _lock,
            head.register_forward_pre_hook(lambda _, states: states[0][:, ends]),
            _looking_once(network.base_model, features),
        ):
            logits = network(**inputs.to(device=device, dtype=dtype), use_cache=False).logits
        return logits[0]

    @property
    def _chat(self) -> Chat:
        return self._checkpoint.once("chat", lambda: Chat(self._checkpoint))

    def _load_network(self) -> Any:
        from transformers import AutoModelForImageTextToText

        hardware = self._hardware
        return self._checkpoint.network(
            hardware.device, hardware.dtype, AutoModelForImageTextToText
        )

    def _load_tuned(self) -> TunedSmolVLM:
        # A folder may be one of the many that a training run saves.
        kept_as = None if self._checkpoint.is_folder else model_identity(self._checkpoint.source)
        return TunedSmolVLM(self._checkpoint, self._hardware, self._chat.answer_ids, kept_as)


@contextmanager
def _looking_once(model: Any, features: list[Any]) -> Iterator[None]:
    """Have a model note its image's features in a list, and take them from there once they are."""

    def look(*args: Any, **kwargs: Any) -> Any:
        if not features:
            features.append(type(model).get_image_features(model, *args, **kwargs))
        return features[0]

    model.get_image_features = look
    try:
        yield
    finally:
        del model.get_image_features


def _reads_trees(config: dict[str, Any]) -> bool:
    decoder = config.get("text_config") or {}
    return (
        config.get("model_type") in _TREE_MODELS
        and decoder.get("model_type", "llama") in _TREE_DECODERS
        and not decoder.get("use_sliding_window")
    )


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
        self.answers = [self._spellings(word) for word in WORDS]
        self.answer_ids = [token for ids in self.answers for token in ids]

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

    def decode(self, token: int) -> str:
        """Return a token's text."""
        with _lock:
            return self._tokenizer.decode(token)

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
