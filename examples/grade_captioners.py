"""Compare three captioners on the same pictures, and write a page about them."""

import pandas as pd

from structscore import CaptionVerifier
from structscore.datasets import load_sample_scenes
from structscore.inspection import grade

# Each instance has two rendered scenes, and the caption of one is false of the other.
rows = []
for scenes, captions in zip(*load_sample_scenes(), strict=True):
    for scene, true, false in zip(scenes, captions, captions[::-1], strict=True):
        said = {"careful": true, "careless": false, "terse": f"a {true.split()[-1].rstrip('s')}"}
        rows += [{"system": name, "image": scene, "text": text} for name, text in said.items()]

grades = grade(CaptionVerifier(), pd.DataFrame(rows), by="system")
print(grades)
print(grades.skills["score"].unstack().round(2))
print(*grades.findings(), sep="\n")
grades.to_html("grades.html")
