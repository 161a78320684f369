"""The parts of the `soak` command."""
