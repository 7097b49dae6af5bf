"""From captions to the checks that an image must pass, and a judge's answers about them."""

from ._judge import Judge

__all__ = ["Judge"]
