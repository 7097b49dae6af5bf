"""From batches of images and captions to scores and logits: the head, and how it is stored."""

__all__: list[str] = []
