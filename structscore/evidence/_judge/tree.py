"""Prompts as one sequence, in which a prefix that several share stands once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

# Beyond the first prompt. Attention costs the square of this, and each tree repeats the image.
_TREE_TOKENS = 640


class PrefixTree:
    """Tokens that each see only their ancestors, and whose position is their depth."""

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []
        self.ends: list[int] = []
        self._nodes: dict[tuple[int, int], int] = {}

    def add(self, prompt: Sequence[int]) -> None:
        """Add a prompt's tokens, and note which is its last."""
        node = -1
        for depth, token in enumerate(prompt):
            node = self._nodes.setdefault((node, token), len(self.ids))
            if node == len(self.ids):
                self.ids.append(token)
                self.positions.append(depth)
        self.ends.append(node)

    def sees(self) -> torch.Tensor:
        """Return whether each token attends to each other, in the shape (tokens, tokens)."""
        sees = np.identity(len(self.ids), bool)
        for (parent, _), node in self._nodes.items():
            if parent >= 0:
                sees[node] |= sees[parent]
        return torch.from_numpy(sees)


def grow_trees(prompts: Iterable[Sequence[int]]) -> Iterator[PrefixTree]:
    """Yield trees of bounded size that hold the prompts in their order."""
    tree = PrefixTree()
    for prompt in prompts:
        tree.add(prompt)
        if len(tree.ids) > tree.ends[0] + _TREE_TOKENS:
            yield tree
            tree = PrefixTree()
    if tree.ends:
        yield tree
