"""The stock-month panel: alignment, ranks, the factored design and the simulated market."""
