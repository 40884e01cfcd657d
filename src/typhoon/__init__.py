"""Continued MLM training with a chosen masking strategy, and the statistics to compare strategies."""
