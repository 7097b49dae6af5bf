"""
Filter shards with Ray Data
===========================

Copy the samples whose captions are true from one folder of WebDataset shards to another:
``python filter_shards_with_ray.py shards/ kept/``. Each sample has a ``.jpg`` and a ``.txt`` file.

Each worker loads the model once. If a worker dies, Ray gives its batches to a new one.
"""

import sys

import ray

from structscore import CaptionVerifier, Encoder


class KeepTrue:
    def __init__(self, verifier):
        self.verifier = verifier

    def __call__(self, batch):
        captions = [text.decode(errors="replace") for text in batch["txt"]]
        probabilities = self.verifier.predict_proba({"image": batch["jpg"], "text": captions})
        return batch[probabilities[:, 1] >= 0.5]  # An unreadable image has NaN, and is dropped.


def filter_shards(source, target, verifier):
    samples = ray.data.read_webdataset(source, decoder=None).filter(lambda row: row["txt"].strip())
    # On a cluster with GPUs, add num_gpus=0.25 to run four workers on each.
    kept = samples.map_batches(
        KeepTrue, fn_constructor_args=[verifier], batch_size=256, batch_format="pandas"
    )
    kept.write_webdataset(target, encoder=None)


if __name__ == "__main__":
    # Each image is seen once, so a cache would only cost time.
    filter_shards(*sys.argv[1:], CaptionVerifier(Encoder(cache=False), on_error="nan"))
