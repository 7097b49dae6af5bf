"""Writes an index of photographs in files, with whichever release is imported, to the given folder.

Commit 9fe844b wrote ``files-v1``, and 5c5e6a2 wrote ``files-v2``. Neither is written again.
"""

import os
import sys
import tempfile
from pathlib import Path

from toys import BagOfWords, scene

from structscore import CropSegmentScorer, ImageIndex, Segments

SCENES = {
    "photos/a.png": ("red cat", "blue dog"),
    "photos/b.png": ("blue cat", "red dog"),
    "photos/drive/c.png": ("red dog",),
    "photos/drive/d.png": ("blue cat",),
}
TEXTS = [Segments("red cat blue dog", ["red cat", "blue dog"]), Segments("red dog", ["red dog"])]


def make_scorer():
    options = {"crop_sizes": [(112, 224)], "foil_weight": 0, "calibrate": True}
    scorer = CropSegmentScorer(BagOfWords("bag-1"), **options)
    return scorer.fit([scene(*things) for things in SCENES.values()], TEXTS * 2)


def write_photos(folder):
    Path(folder, "photos/drive").mkdir(parents=True)
    for name, things in SCENES.items():
        scene(*things).save(Path(folder, name))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as work:
        write_photos(work)
        os.chdir(work)
        index = ImageIndex(make_scorer(), path=target).fit("photos")
        index.partial_fit([scene("red cat"), scene("blue dog")]).remove([4]).save(target)
