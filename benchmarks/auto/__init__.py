"""Measures typhoon-auto, and SetFit beside it. docs/auto-benchmark.md has the commands and the figures."""
