"""Figures, each drawn from its exhibit's frame so that the two always agree."""
