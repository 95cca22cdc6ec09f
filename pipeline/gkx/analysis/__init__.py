"""Statistics of saved results. Nothing here fits a model or writes a file."""
