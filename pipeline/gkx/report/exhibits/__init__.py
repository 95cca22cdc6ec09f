"""One function per exhibit, from an `Evaluation` and the `Options` to an `Exhibit`."""
