"""The effect of each contrastive edit on a retrieval model, as a table, plots and a page."""
