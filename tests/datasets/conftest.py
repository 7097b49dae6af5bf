import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes bytes, a text, or anything else as JSON, under the test's folder."""

    def write(content, name="pairs.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, (str, bytes)) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
