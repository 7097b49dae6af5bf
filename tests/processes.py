"""A slow scorer, for tests that kill its process, starve it or run it twice."""

import os
import time

from toys import BagOfWords

from structscore import CropSegmentScorer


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
