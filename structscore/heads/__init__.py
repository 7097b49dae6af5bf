"""From evidence to log odds: the head, how it is fitted, and the weights that are shipped."""

__all__: list[str] = []
