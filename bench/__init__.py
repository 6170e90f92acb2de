"""`make bench`: the figures in docs/figures.md."""
