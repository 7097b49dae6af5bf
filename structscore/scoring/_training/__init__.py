"""Training a head. Nothing here runs when a pair is scored.

``network.train_head`` trains the network on labelled checks, and ``weights.fit_head`` then fits the
named weights on whole captions. ``learn.learn_head`` does both for ``learn=True``.
"""
