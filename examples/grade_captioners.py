"""
Grade three captioners
======================

Compare three captioners on the same images, and write a report about them.
"""

import matplotlib.pyplot as plt
import pandas as pd

from structscore import CaptionVerifier
from structscore.datasets import load_sample_scenes
from structscore.inspection import grade

# %%
# We imitate three systems. The careful one writes each scene's true caption, the careless one
# writes the swapped caption, and the terse one names only one object.

rows = []
for scenes, captions in zip(*load_sample_scenes(), strict=True):
    for scene, true, swapped in zip(scenes, captions, captions[::-1], strict=True):
        last_object = true.split()[-1].rstrip("s")
        texts = {"careful": true, "careless": swapped, "terse": f"a {last_object}"}
        rows += [{"system": name, "image": scene, "text": text} for name, text in texts.items()]

grades = grade(CaptionVerifier(), pd.DataFrame(rows), by="system")
print(grades)

# %%
# The terse system is almost never wrong, so its precision is high. But it says little, and the
# score allows for that.

print(*grades.findings(), sep="\n")
grades.to_html("grades.html")
grades.plot()
plt.show()
