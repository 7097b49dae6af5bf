"""What an image shows of each claim: one table, to which each source adds named columns."""

__all__: list[str] = []
