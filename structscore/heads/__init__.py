"""From batches of images and captions to scores and logits: the head and its training."""

__all__: list[str] = []
