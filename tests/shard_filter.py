"""Run an example that filters shards, with a toy model whose worker dies once half-way.

The arguments are "ray" or "datasets", and a folder that holds ``shards``.
"""

import os
import runpy
import sys
from pathlib import Path

import numpy as np
from toys import BagOfWords

from structscore import GlobalScorer

FATAL_HEIGHT = 38


class Mortal(BagOfWords):
    """Notes each process that starts to use it, and ends the first that meets the fatal image."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.is_loaded = folder, False

    def encode_images(self, images):
        if not self.is_loaded:
            self.is_loaded = True
            with (self.folder / "loads").open("a") as file:
                file.write(f"{os.getpid()}\n")
        is_fatal = any(image.height == FATAL_HEIGHT for image in images)
        if is_fatal and not (self.folder / "died").exists():
            (self.folder / "died").write_text(str(os.getpid()))
            os._exit(1)
        return super().encode_images(images)


class Verifier:
    """Unlike a CaptionVerifier it needs neither torch nor spaCy, so a worker starts quickly."""

    def __init__(self, encoder):
        self.scorer = GlobalScorer(encoder, on_error="nan")

    def predict_proba(self, pairs):
        cosines = self.scorer.decision_function(pairs)
        return np.column_stack([1 - cosines, cosines])


if __name__ == "__main__":
    from shard_filter import Mortal, Verifier  # A worker finds them by the module's name.

    library, folder = sys.argv[1], Path(sys.argv[2])
    if library == "ray":
        import ray

        ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=2**27)
    path = Path(__file__).parents[1] / "examples" / f"filter_shards_with_{library}.py"
    example = runpy.run_path(str(path))
    example["filter_shards"](str(folder / "shards"), str(folder / "kept"), Verifier(Mortal(folder)))
