"""Drop the captions that are not true of their photographs, and say which words are wrong."""

from sklearn.datasets import load_sample_images

from structscore import CaptionVerifier, make_pairs

temple, flower = load_sample_images().filenames  # Two photographs that ship with scikit-learn.
rows = [
    (flower, "A close-up of an orange flower."),
    (flower, "A close-up of a blue flower."),
    (temple, "A tower stands among trees by a lake."),
    (temple, "A giraffe stands among trees by a lake."),
]
pairs = make_pairs(*zip(*rows, strict=True))

verifier = CaptionVerifier()
pairs["probability"] = verifier.predict_proba(pairs)[:, 1]
claims = verifier.claims(pairs)
weakest = claims.sort_values("probability", kind="stable").groupby("row").first()
pairs["weakest claim"] = weakest["text"]

kept = pairs[pairs["probability"] >= 0.5]
print(pairs.drop(columns="image").round(2).to_string(index=False))
print(f"Kept {len(kept)} of {len(pairs)} captions.")
