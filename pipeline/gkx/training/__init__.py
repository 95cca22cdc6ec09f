"""Fitting a study: windows, checkpoints, progress, results and their tracking."""
