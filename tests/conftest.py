import shutil
import sys

import pytest
from toys import BagOfWords, save_tiny_clip, save_tiny_siglip

WITH_A_MODEL = (
    "CaptionCleaner CaptionVerifier CropSegmentScorer Encoder GlobalScorer ImageIndex Judge"
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the examples in docstrings that use pretrained weights."""
    for item in items:
        if (
            isinstance(item, pytest.DoctestItem)
            and item.name.split(".")[-1] in WITH_A_MODEL.split()
        ):
            item.add_marker("real_model")


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    return save_tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    return save_tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session", autouse=sys.platform == "darwin")
def only_working_mps():
    """Hide from other libraries the MPS that a virtual Mac reports and cannot use."""
    from structscore.encoders._api import choose_device

    with pytest.MonkeyPatch.context() as patch:
        if choose_device("auto").type == "cpu":
            patch.setattr("torch.backends.mps.is_available", lambda: False)
            patch.setattr("torch.mps.is_available", lambda: False)
        yield


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """Return a function that puts a model in the cache of a hub that cannot be reached."""
    cache = tmp_path_factory.mktemp("hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("transformers.utils.hub.TRANSFORMERS_CACHE", str(cache), raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def publish(folder, name):
        home = cache / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, home / "snapshots" / ("a" * 40))
        (home / "refs").mkdir()
        (home / "refs" / "main").write_text("a" * 40)
        return name

    return publish


@pytest.fixture
def plots_elsewhere(tmp_path, monkeypatch):
    """Work in an empty folder, and draw plots without showing them."""
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pyplot, "show", lambda: None)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def bag():
    return BagOfWords()


@pytest.fixture
def passes(monkeypatch):
    """Empty the process's embedding cache, and count what goes through SigLIP's towers."""
    from structscore import _once
    from structscore.encoders.families._siglip import Siglip

    monkeypatch.delitem(_once._objects, "embeddings", raising=False)
    counts = {"images": 0, "texts": 0}

    def count(name, kind):
        method = getattr(Siglip, name)

        def counted(self, batch):
            counts[kind] += len(batch)
            return method(self, batch)

        monkeypatch.setattr(Siglip, name, counted)

    count("_trunk", "images")
    count("encode_texts", "texts")
    return counts


@pytest.fixture
def use_cores():
    """Return a function that sets how many threads torch may use, for one test."""
    import torch

    usual = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(usual)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """Move the user's cache to an empty folder, once the parser is loaded from the usual one."""
    from structscore.text._api import load_pipeline

    load_pipeline()
    monkeypatch.setenv("STRUCTSCORE_CACHE", str(tmp_path / "user"))
