"""From an image to vectors with boxes. Nothing here is public."""

__all__: list[str] = []
