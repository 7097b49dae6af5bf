"""How far a judge can be trusted, measured with probe questions whose answers are known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# A true and a false sentence in each pair, about the photographs that come with scikit-learn.
PROBES = {
    "china.jpg": (
        ("A tall pagoda stands among green trees", "A tall lighthouse stands among green trees"),
        ("A tower with orange roofs and red pillars", "A tower with red roofs and blue pillars"),
        ("A temple on a hill overlooks a lake", "A temple on a hill overlooks a desert"),
        ("Small boats float on the water", "Small swans swim in a fountain"),
        ("A tower rises above the trees", "A tower and a crane rise above the trees"),
        ("One pagoda under a pale sky", "Two pagodas under a pale sky"),
        ("A building with several curved roofs", "A building with a single flat roof"),
        ("A lake lies behind the trees", "A frozen lake lies behind the trees"),
        ("An ornate building in the daytime", "An ornate building with a clock in the daytime"),
        ("Trees grow around a tower", "Trees grow on top of a tower"),
        ("A tower to the left of a lake", "A tower to the right of a lake"),
        ("An island in a hazy lake", "A waterfall pours into a hazy lake"),
    ),
    "flower.jpg": (
        ("An orange flower with green leaves", "A green flower with orange leaves"),
        ("A close view of a round flower", "A close view of a bee on a round flower"),
        ("A flower in full bloom", "A wilted flower that has lost its petals"),
        ("A dahlia with many petals", "A tulip with many petals"),
        ("A bright flower against a dark background", "A dark flower against a bright background"),
        ("A sharp flower in front of blurred leaves", "A blurred flower in front of sharp leaves"),
        ("A flower grows among leaves", "A flower stands in a vase among leaves"),
        ("A flower with a deep orange centre", "A flower with a black centre"),
        ("A large flower and part of another", "A large flower and five others"),
        ("A blossom with layers of curled petals", "A hand holds a blossom with curled petals"),
        ("A whole flower above a partly hidden one", "A whole flower below a partly hidden one"),
        ("The petals are arranged in circles", "The petals are covered in snow"),
    ),
}
# Chance sets the true probes this many standard deviations above the false for 1 judge in 200.
_CHANCE_SEPARATION = 0.8
_MOST_SEPARATION = 6.0
_MOST_EVIDENCE = 15.0


class Trust(NamedTuple):
    """The map from a judge's answers to evidence. By default it takes them at face value.

    Attributes
    ----------
    neutral : float
        The answer that says nothing. It is above 0 for a judge that leans to yes.
    weight : float
    margin : float
        An answer within this distance of the neutral one is noise.
    """

    neutral: float = 0.0
    weight: float = 1.0
    margin: float = 0.0

    @classmethod
    def from_probes(cls, answers: np.ndarray) -> Trust:
        """Fit a linear discriminant to the answers, which are true and false by turns.

        A judge that does no better than chance is either useless, or knows only its user's images.
        So its answers count only where they are unlike all those that it gave to the probes.

        >>> Trust.from_probes(np.tile([3.0, 1.0], 24)).evidence(np.array([1, 2, 3])).round()
        array([-15.,   0.,  15.])
        >>> Trust.from_probes(np.tile([3.0, 3.0], 24)).evidence(np.array([3, -5]))
        array([ 0., -8.])
        """
        sides = answers.astype(float).reshape(-1, 2)
        gap = np.subtract(*sides.mean(axis=0))
        spread = max(sides.var(axis=0, ddof=1).mean() ** 0.5, gap / _MOST_SEPARATION)
        if gap <= _CHANCE_SEPARATION * spread:
            return cls(sides.mean(), 1 / max(sides.std(), 1), 3 * sides.std())
        shrinkage = 1 - (_CHANCE_SEPARATION * spread / gap) ** 2
        return cls(sides.mean(), shrinkage * gap / spread**2)

    def evidence(self, answers: np.ndarray) -> np.ndarray:
        """Return what each answer adds to the log odds."""
        excess = answers - answers.clip(self.neutral - self.margin, self.neutral + self.margin)
        return (self.weight * excess).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
