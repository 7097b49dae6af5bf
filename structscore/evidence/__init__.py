"""What an image shows of each claim: one table, to which each source adds named columns."""

from ._judge import Judge

__all__ = ["Judge"]
