"""Measures what typhoon-export makes. results/export/README.md has the commands."""
