# @package _global_
# Typhoon with parts whose ranking repeats between seeds.
defaults:
  - _self_
  - signal@masker.signal: picked_saliency
  - estimator@masker.estimator: shrunk_mean
  - calibration@masker.calibration: rank
  - override /delta: wide

masker:
  name: typhoon_stable
  _target_: typhoon.masking.Typhoon
  rate: 0.3
  final_rate: null
  counting: occurrences
  placebo: false
