"""A program that fills an index or a cache, for tests that kill it, starve it or run it twice."""

import os
import resource
import sys
import time
from pathlib import Path

from toys import BagOfWords

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex


class Slow(BagOfWords):
    """Takes a moment over each call, and may end its process at the first that it gets."""

    def __init__(self, seconds=0.0, fuse=None):
        super().__init__()
        self.seconds, self.fuse = seconds, fuse

    def encode_images(self, images):
        if images[0].width > 100:  # An index's probe is not counted.
            return BagOfWords().encode_images(images)
        time.sleep(self.seconds)
        try:
            os.remove(self.fuse or "")
        except FileNotFoundError:
            return super().encode_images(images)
        os.kill(os.getpid(), 9)


def make_scorer(**options):
    return CropSegmentScorer(Slow(**options), crop_sizes=[(112, 224)], foil_weight=0)


if __name__ == "__main__":
    target, photos, first, last, most_bytes, *model = sys.argv[1:]
    paths = sorted(Path(photos).iterdir())[int(first) : int(last)]
    if model:
        scorer = GlobalScorer(Encoder(model[0], cache=target, batch_size=2))
        scorer.similarity(paths[:1], ["cat"])
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(most_bytes), -1))
    print("ready", flush=True)
    sys.stdin.readline()
    if model:
        scorer.similarity(paths, ["cat"])
    else:
        ImageIndex(make_scorer(seconds=0.004), path=target).partial_fit(paths)
