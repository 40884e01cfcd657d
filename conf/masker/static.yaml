# @package _global_
# Rates from a file of scores: your own, or one that typhoon-score wrote.
defaults:
  - _self_
  - calibration@masker.calibration: rank
  - override /delta: wide

masker:
  name: static
  _target_: typhoon.masking.StaticMasking
  scores: null  # a table with the columns token and score
  sign: 1  # -1 masks the tokens with a low score more
  rate: 0.3
  final_rate: null
  placebo: false
