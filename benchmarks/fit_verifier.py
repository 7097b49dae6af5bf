"""Fit the verifier's numbers on the tuning half, and write them to structscore/scoring/scales.

Run it after fit_scales.py. The slopes and shifts of the claims and the weights of the verdict are
fitted together: to whether each caption is true, and to whether each claim holds a changed word.
"""

import random

import numpy as np
import torch
from _common import CREDIT, make_encoder, make_parser, write_json
from _halves import SUGARCREPE, Half, changed_words, overlaps
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import softplus

from structscore import CaptionVerifier, make_pairs
from structscore.scoring import _queries
from structscore.scoring._scales import VERIFIER, file_of
from structscore.scoring._verdicts import ALLOWANCE, DOUBT_FLOOR, SURE

GROUPS = [group for group in _queries.GROUPS if group != "number"]
TEMPLATED = 0.3  # The weight of a sentence that a rule made, beside one that a person wrote.
UNRELATED = 0.15  # Of a caption beside another photograph, and of its true pair.
CLAIMS = 0.5  # Of a claim's label.


def labelled_pairs(half: Half) -> list[tuple]:
    """Return rows of image, caption, is_true, weight and the spans of the false words."""
    rows = []
    for row in half.choices:
        image, true, false = row["image"], row["caption"], row["negative_caption"]
        weight = 1 if row["tag"] in (*SUGARCREPE, "paragraph") else TEMPLATED
        rows += [
            (image, true, True, weight, []),
            (image, false, False, weight, changed_words(false, true)),
        ]
    captions = [caption for [caption] in half.flickr_captions(1)]
    others = random.Random(0).sample(captions, len(captions))
    for image, true, false in zip(half.flickr, captions, others, strict=True):
        rows += [(image, true, True, UNRELATED, []), (image, false, false == true, UNRELATED, [])]
    return rows


def main() -> None:
    args = make_parser(__doc__).parse_args()
    verifier = CaptionVerifier(make_encoder(args))
    rows = labelled_pairs(Half(args.data, is_test=False))
    readings = verifier._read(make_pairs([r[0] for r in rows], [r[1] for r in rows]))
    judged = [(row, reading) for row, reading in zip(rows, readings, strict=True) if reading.claims]
    pairs = np.array([(row[2], row[3], r.similarity, r.length) for row, r in judged])
    claims = np.array(
        [
            (pair, GROUPS.index(group), log_odds, overlaps(claim.span, row[4]))
            for pair, (row, r) in enumerate(judged)
            for claim, group, log_odds in zip(r.claims, r.groups, r.log_odds, strict=True)
        ]
    )
    is_true, weights, similarity, length = torch.tensor(pairs).T
    owners, groups, evidence, is_changed = torch.tensor(claims).T
    owners, groups = owners.long(), groups.long()
    # Of a false caption's other claims nothing is known.
    known = weights[owners] * torch.maximum(is_true[owners], is_changed)
    start = torch.tensor([0.7, 1.5], dtype=torch.float64)
    scales = start.repeat(len(GROUPS), 1).requires_grad_()
    head = torch.tensor([0, 0, -1.0, 0], dtype=torch.float64, requires_grad=True)
    units = torch.tensor([1, 50, 1, 1])

    def step():
        optimiser.zero_grad()
        log_odds = scales[groups, 0] * evidence + scales[groups, 1]
        doubt = torch.zeros_like(length).index_add(0, owners, softplus(-log_odds)) / length
        weakest = torch.full_like(length, SURE).scatter_reduce(0, owners, log_odds, "amin")
        weakest = weakest + ALLOWANCE * length.log()
        features = [torch.ones_like(length), similarity, (doubt + DOUBT_FLOOR).log(), weakest]
        loss = cross_entropy(
            head * units @ torch.stack(features), is_true, weights, reduction="sum"
        )
        loss += CLAIMS * cross_entropy(log_odds, 1 - is_changed, known, reduction="sum")
        loss += ((scales - start) ** 2 @ start.new_tensor([2, 0.3])).sum()
        loss.backward()
        return loss

    optimiser = torch.optim.LBFGS([scales, head], max_iter=300, line_search_fn="strong_wolfe")
    optimiser.step(step)
    model, source = verifier._evidence()
    result = {
        "data": CREDIT,
        "claims": dict(zip(GROUPS, scales.detach().numpy().round(3).tolist(), strict=True)),
        "heads": {model: {source: (head * units).detach().numpy().round(3).tolist()}},
    }
    write_json(file_of(VERIFIER), result)
    print(result)


if __name__ == "__main__":
    main()
