import pytest
from toys import BagOfWords, save_tiny_clip, save_tiny_siglip

WITH_A_MODEL = "CaptionVerifier CropSegmentScorer Encoder GlobalScorer ImageIndex Judge"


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
