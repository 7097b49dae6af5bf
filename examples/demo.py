"""Check captions against a photograph, and score a dozen swap scenes with both scorers."""

import pandas as pd
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline

from structscore import CaptionVerifier, CropSegmentScorer, GlobalScorer, Segmenter, similarity
from structscore.datasets import load_sample_scenes
from structscore.metrics import group_score

CAPTIONS = [
    "a tower above trees",
    "a tower below trees",
    "a tower and a lake",
    "a tower and no lake",
    "a tower and a giraffe",
]


def check_a_photograph() -> None:
    photograph = load_sample_images().filenames[0]
    pairs = [(photograph, caption) for caption in CAPTIONS]
    verifier = CaptionVerifier()
    claims = verifier.claims(pairs).sort_values("probability")
    table = {
        "plain cosine": GlobalScorer().decision_function(pairs),
        "probability": verifier.predict_proba(pairs)[:, 1],
        "weakest claim": claims.groupby("row")["text"].first().to_numpy(),
    }
    print(f"A photograph of a tower above trees, by a lake: {photograph}\n")
    print(pd.DataFrame(table, CAPTIONS).to_string(float_format="{:.2f}".format), end="\n\n")


def score_the_scenes() -> None:
    scenes = load_sample_scenes()
    scorers = {
        "GlobalScorer": GlobalScorer(),
        "CropSegmentScorer": make_pipeline(Segmenter(), CropSegmentScorer()),
    }
    solved = pd.DataFrame(
        {
            name: group_score(similarity(scorer, scenes.images, scenes.captions), average=False)
            for name, scorer in scorers.items()
        },
        index=scenes.tags,
    )

    by_tag = solved.groupby(level=0, sort=False)
    table = 100 * by_tag.mean()
    table.loc["overall"] = 100 * solved.mean()
    table.insert(0, "instances", [*by_tag.size(), len(solved)])

    first, second = scenes.captions[0]
    print("Each rendered instance is two images and two captions that differ by a swap:")
    print(f"    {first}\n    {second}\n")
    print("Group score: the percentage of instances in which each image picks its caption")
    print("and each caption its image. Chance is 17.\n")
    print(table.to_string(float_format="{:.0f}".format))


if __name__ == "__main__":
    check_a_photograph()
    score_the_scenes()
