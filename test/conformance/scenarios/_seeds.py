"""The seeds of the random scenarios."""

import os


def seeds(variable, default="1-3"):
    """Those that the environment variable names."""
    text = os.environ.get(variable, default)
    bounds = text.split("-")
    if len(bounds) > 2 or not all(bound.isdecimal() for bound in bounds):
        raise SystemExit(f"{variable} is {text!r}, not a number or a range like 1-50")
    return range(int(bounds[0]), int(bounds[-1]) + 1)
