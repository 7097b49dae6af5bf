"""
Filter shards with Hugging Face Datasets
========================================

Write the samples whose captions are true from a folder of WebDataset shards to a Parquet file:
``python filter_shards_with_datasets.py shards/ kept.parquet``. Each sample has a ``.jpg`` and a
``.txt`` file.

Each process loads the model once. If one dies, ``map`` raises an error: run the script again.
"""

import sys

from datasets import Image, load_dataset

from structscore import CaptionVerifier, Encoder


def add_probability(batch, verifier):
    pairs = {"image": [image["bytes"] for image in batch["jpg"]], "text": batch["txt"]}
    return {"probability": verifier.predict_proba(pairs)[:, 1]}


def filter_shards(source, target, verifier):
    samples = load_dataset("webdataset", data_files=f"{source}/*.tar", split="train")
    samples = samples.cast_column("jpg", Image(decode=False)).filter(str.strip, input_columns="txt")
    scored = samples.map(
        add_probability, fn_kwargs={"verifier": verifier}, batched=True, num_proc=2
    )
    # An unreadable image has NaN, and is dropped.
    scored.filter(lambda p: p >= 0.5, input_columns="probability").to_parquet(target)


if __name__ == "__main__":
    # Each image is seen once, so a cache would only cost time.
    filter_shards(*sys.argv[1:], CaptionVerifier(Encoder(cache=False), on_error="nan"))
