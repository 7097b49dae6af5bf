"""Computing a text's near-identical tokens once.

SigLIP 2 pads every text to 64 tokens and needs them all. But its first layer moves the words into
a few positions and leaves most others almost alike. Equal tokens stay equal in every later layer,
so one can stand for k of them if the attention to it is multiplied by k.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch.nn import functional

# Ward's distance between groups of centred unit vectors. For two tokens it is a cosine of 0.94.
# From 0.45 on, a few texts in a thousand end below a cosine of 0.995 to their true vectors.
_MAX_DISTANCE = 0.35


def merge_alike(states: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Replace each group of similar tokens by its mean. A text's last token stays alone, and last.

    Parameters
    ----------
    states : tensor of shape (texts, tokens, width)

    Returns
    -------
    merged : tensor of shape (1, groups, width)
        The texts, end to end.
    biases : list of tensor
        For each text, the log of the size of each group.
    """
    merged, biases = [], []
    for tokens in states:
        members = functional.one_hot(torch.from_numpy(_group(tokens))).T.float()
        sizes = members.sum(dim=1)
        merged.append(members @ tokens / sizes[:, None])
        biases.append(sizes.log())
    return torch.cat(merged)[None], biases


def _group(tokens: torch.Tensor) -> np.ndarray:
    unit = functional.normalize(tokens[:-1] - tokens[:-1].mean(dim=1, keepdim=True), dim=1)
    distances = (2 - 2 * unit @ unit.T).clamp(min=0).sqrt().numpy()
    tree = linkage(squareform(distances, checks=False), "ward")
    groups = fcluster(tree, _MAX_DISTANCE, "distance").astype(np.int64) - 1
    return np.append(groups, groups.max() + 1)
