"""The tuned CPU runtime: SigLIP's towers on packed weights, built on private torch operators.

Nothing depends on it. Where torch lacks an operator, the model runs through transformers.
"""
