"""Finding a model's files by hub name or folder, and loading parts of it quietly."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from .._once import load_once
from ._retention import loaded_models

T = TypeVar("T")

TOWER_METHODS = ("get_image_features", "get_text_features")
# In transformers' order of preference.
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# The list of a sentence-transformers model's parts, which may lie in subfolders.
_MODULES = "modules.json"
_OPEN_CLIP_CONFIG = "open_clip_config.json"
# What a model is read from. A trainer's state or the user's notes may lie in the same folder.
_MODEL_FILE = re.compile(
    r"((.*processor|generation|adapter|router|sentence_.*)_)?config(_sentence_transformers)?\.json"
    r"|(.*tokenizer.*|vocab.*|merges|modules|.*_tokens|.*_tokens_map|chat_template)\.(json|txt)"
    r"|.*(\.safetensors|model.*\.bin|\.index\.json|\.model|\.spm|\.codes|\.jinja)"
)


@dataclass(frozen=True)
class Checkpoint:
    """A model's source, the revision found there, its ``config.json``, and its files' folder.

    Every file is read at that revision, so parts that load at different times belong together.
    What is loaded is stored in ``parts``, or without those for the life of the process.
    """

    source: str
    revision: str
    config: dict[str, Any]
    folder: Path
    parts: dict[Hashable, Any] | None = field(default=None, kw_only=True, repr=False)
    trusts_code: bool = field(default=False, kw_only=True)

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.source)

    def used_by(self, owner: Any, trusts_code: bool = False) -> Checkpoint:
        """Return the same model, with parts that are freed when it is no longer used."""
        parts = loaded_models().use((self.source, self.revision, trusts_code), owner)
        return replace(self, parts=parts, trusts_code=trusts_code)

    def once(self, key: Hashable, factory: Callable[[], T]) -> T:
        """Return a part of this model, which is made on first use."""

        def make() -> T:
            part = factory()
            if self.is_folder and _from_folder(self.folder).revision != self.revision:
                raise OSError(
                    f"The model in {self.source!r} changed during the call. Call again, or pass "
                    "a folder that nothing writes to."
                )
            return part

        return load_once((self.source, self.revision, key), make, self.parts)

    def architecture(self) -> Any:
        """Return the model's class in transformers, or None if there is none."""
        from transformers import CONFIG_MAPPING, MODEL_MAPPING

        kind = self.config.get("model_type")
        return MODEL_MAPPING.get(CONFIG_MAPPING[kind], None) if kind in CONFIG_MAPPING else None

    def has_towers(self) -> bool:
        """Tell whether the architecture has the methods of an image-text model."""
        return all(hasattr(self.architecture(), method) for method in TOWER_METHODS)

    def network(self, device: Any, dtype: Any, architecture: Any = None) -> Any:
        """Load the transformers model, as ``architecture`` or else as ``AutoModel`` would."""
        from ._hardware import move_to_device

        # Given a name on the hub and a .bin file, transformers would go online to convert it.
        on_disk = replace(self, source=str(self.weight_files()[0].parent))
        # A model's own code may still have to be downloaded.
        network, report = (self if self.trusts_code else on_disk).load(
            (architecture or self.architecture()).from_pretrained,
            output_loading_info=True,
            dtype=dtype,
        )
        if missing := sorted(report["missing_keys"]):
            raise OSError(
                f"The model {self.source!r} lacks {len(missing)} weights, such as {missing[0]}. "
                "Save the whole model, with all its towers and heads."
            )
        return move_to_device(network, device, self.source)

    def evaluating(self, dtype: Any) -> AbstractContextManager[None]:
        """Return a context in which the network drops nothing out, and computes in ``dtype``."""
        return nullcontext()

    def tokenizer(self) -> Any:
        """Load the transformers tokenizer."""
        from transformers import AutoTokenizer

        def load(source: str, **options: Any) -> Any:
            return check_vocabulary(AutoTokenizer.from_pretrained(source, **options))

        return self.load(load)

    def image_processor(self) -> Any:
        """Load the transformers image processor."""
        from transformers import AutoProcessor

        def load(source: str, **options: Any) -> Any:
            return AutoProcessor.from_pretrained(source, **options).image_processor

        return self.load(load)

    def image_settings(self) -> dict[str, Any]:
        """Return the saved settings of the image processor, without transformers."""
        flat = "preprocessor_config.json"
        # transformers 5 saves these settings inside those of the whole processor.
        self.file(flat, "processor_config.json")
        whole = self.optional_file("processor_config.json", download=False)
        saved = read_json(whole).get("image_processor") if whole else None
        return saved or read_json(self.file(flat))

    def weight_files(self) -> list[Path]:
        """Return the files that hold the weights, downloading them if need be."""
        if (path := self.file(*_WEIGHT_FILES)).suffix != ".json":
            return [path]
        return [self.file(name) for name in sorted(set(read_json(path)["weight_map"].values()))]

    def load(self, loader: Callable[..., Any], **options: Any) -> Any:
        """Call a ``from_pretrained``-like function. A model on disk needs no network."""
        options["trust_remote_code"] = self.trusts_code
        with _quiet():
            try:
                return loader(str(self.folder), local_files_only=True, **options)
            except Exception as error:  # A partial copy fails with many types.
                failure = _explain_failure(self.source, error)
                # Only missing files can be mended by a download.
                if self.is_folder or not isinstance(failure, OSError):
                    raise failure from error
            try:
                return loader(self.source, revision=self.revision, **options)
            except Exception as error:
                raise _explain_failure(self.source, error) from error

    def file(self, *names: str) -> Path:
        """Return the first of these files that the model has. One on disk needs no network."""
        found = (self.optional_file(name, download) for download in (False, True) for name in names)
        if (path := next(filter(None, found), None)) is None:
            raise FileNotFoundError(
                f"The model {self.source!r} has no {names[0]}. Write the model, its tokenizer "
                "and its image processor to a folder with save_pretrained, and pass that."
            )
        return path

    def optional_file(self, name: str, download: bool = True) -> Path | None:
        """Return a file of the model, or None if it has none of that name."""
        if (path := self.folder / name).is_file():
            return path
        return None if self.is_folder else _hub_file(self.source, name, self.revision, download)

    def tower_config(self, tower: str) -> dict[str, Any]:
        """Return the saved settings of the "text" or the "vision" tower."""
        # Early CLIP checkpoints keep them under a second name.
        return (self.config.get(f"{tower}_config") or {}) | (
            self.config.get(f"{tower}_config_dict") or {}
        )

    def sentence_kind(self) -> str | None:
        """Name the sentence-transformers class that saved this model, or None if none did."""
        return self.once("sentence kind", self._find_sentence_kind)

    def _find_sentence_kind(self) -> str | None:
        # A model that can run from the files on disk is not asked for others.
        is_whole = any((self.folder / name).is_file() for name in _WEIGHT_FILES) and (
            (self.folder / _MODULES).is_file() or self.has_towers()
        )
        if self.optional_file(_MODULES, download=not is_whole) is None:
            return None
        settings = self.optional_file("config_sentence_transformers.json", download=not is_whole)
        return (read_json(settings) if settings else {}).get("model_type", "SentenceTransformer")


def find_checkpoint(name_or_folder: str | os.PathLike[str]) -> Checkpoint:
    """Read a model's configuration, without its weights."""
    source = os.path.expanduser(name_or_folder)
    if os.path.isdir(source):
        return _from_folder(Path(source).resolve())
    if isinstance(name_or_folder, os.PathLike) or os.path.isabs(source) or source.startswith("."):
        raise FileNotFoundError(
            f"The model {source!r} is not a folder. Pass the folder that holds config.json, "
            "or a hub name."
        )
    return load_once(("checkpoint", source), lambda: _from_hub(source))


def _from_folder(folder: Path) -> Checkpoint:
    if not any((folder / name).is_file() for name in ("config.json", _MODULES, _OPEN_CLIP_CONFIG)):
        raise FileNotFoundError(
            f"The model folder {str(folder)!r} has no config.json. Write the model and its "
            "processor there with save_pretrained."
        )
    revision = digest([(str(path), version_of(path)) for path in model_files(folder)])
    return _checkpoint(str(folder), revision, folder)


def _checkpoint(source: str, revision: str, folder: Path) -> Checkpoint:
    config = read_json(path) if (path := folder / "config.json").is_file() else {}
    if not (config.get("model_type") or (folder / _MODULES).is_file()):
        raise ValueError(
            f"The model {source!r} has no config.json with a model_type, so it is not in the "
            "format of transformers. If it was saved by open_clip or timm, load it with that "
            "library, and wrap it in an object with encode_images and encode_texts. The manual "
            "has an example under 'Your own encoder'."
        )
    return Checkpoint(source, revision, config, folder)


def model_files(folder: Path) -> list[Path]:
    """Return the files that hold a model's weights and its settings."""
    files = list(folder.iterdir())
    if (modules := folder / _MODULES).is_file():
        parts: Any = read_json(modules)
        files += [
            file for part in parts if part["path"] for file in folder.glob(part["path"] + "/**/*")
        ]
    return sorted((file for file in files if _MODEL_FILE.fullmatch(file.name)), key=Path.as_posix)


def version_of(path: Path) -> tuple[int, ...]:
    """Return what changes when a file is written or replaced, even if its date is put back."""
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def digest(*values: Any) -> str:
    """Return a digest of plain values."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def _from_hub(name: str) -> Checkpoint:
    # Many repositories have both configurations, so open_clip's is looked for last.
    wanted = [*product((False, True), ("config.json", _MODULES)), (True, _OPEN_CLIP_CONFIG)]
    for download, file in wanted:
        if path := _hub_file(name, file, None, download):
            return _checkpoint(name, path.parent.name, path.parent)
    raise FileNotFoundError(
        f"The model {name!r} is no folder, and the hub has no config.json under that name. Check "
        "the name. To use a model that transformers cannot load, wrap it in an object with "
        "encode_images and encode_texts."
    )


def _hub_file(name: str, file: str, revision: str | None, download: bool) -> Path | None:
    """Return a file from the hub's cache or else from the hub; None if there is no such file."""
    import huggingface_hub as hub

    try:
        # The cache also remembers which files a model does not have.
        found = hub.try_to_load_from_cache(name, file, revision=revision)
        if found is None and download:
            found = hub.hf_hub_download(name, file, revision=revision)
    except Exception as error:  # The types vary with the version of its HTTP client.
        # A mirror's plain 404 arrives as the cause of another error.
        responses = (getattr(each, "response", None) for each in (error, error.__cause__))
        if any(getattr(response, "status_code", None) == 404 for response in responses):
            return None
        raise _explain_failure(name, error) from error
    return Path(found) if isinstance(found, str) else None


def check_vocabulary(tokenizer: Any) -> Any:
    """Refuse the tokenizer without words that transformers 5 makes when its files are missing."""
    if len(tokenizer) <= len(set(tokenizer.all_special_tokens)):
        raise OSError("its tokenizer files are missing.")
    return tokenizer


def read_json(path: Path) -> dict[str, Any]:
    """Read one of a model's JSON files."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise OSError(f"{path} is not valid JSON ({error}). Get the model again.") from error


def _explain_failure(name: str, error: Exception) -> Exception:
    """Return the error to raise for a model that could not be loaded, with the next step."""
    if "trust_remote_code" in str(error):
        return ValueError(
            f"The model {name!r} runs code from its own repository. If you trust that code, pass "
            "trust_remote_code=True to Judge. For an encoder, pass that option to the model's own "
            "library, and then pass the loaded model."
        )
    # transformers reports a missing torchvision with several types.
    if isinstance(error, ImportError) or "torchvision" in str(error):
        return ImportError(
            f"The model {name!r} needs a package that is missing: {' '.join(str(error).split())} "
            "For torchvision and num2words, run: pip install 'structscore[judge]'"
        )
    summary = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    if os.path.isabs(name):
        return OSError(
            f"The model in {name!r} cannot be loaded: {summary}. Write the model, its tokenizer "
            "and its image processor there with save_pretrained."
        )
    return OSError(
        f"The model {name!r} is no folder, is not cached and cannot be downloaded: "
        f"{summary}. Check the name and the connection, or run `hf download {name} "
        "--local-dir FOLDER` where there is access and pass that folder."
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide transformers' notes on token ids; the caller checks for missing weights itself."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    # This drops the bar for reading weights from disk, and leaves the bars for downloads.
    hook = logging.set_tqdm_hook(lambda tqdm, args, kw: tqdm(*args, **kw | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
