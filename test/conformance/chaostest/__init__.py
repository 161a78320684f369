"""The parts of the `chaos` command."""
