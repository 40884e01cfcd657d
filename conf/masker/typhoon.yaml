# The paper's method. Swap a part with, for example, masker/signal=loss.
defaults:
  - _self_
  - signal: signed_saliency
  - estimator: moving_average
  - calibration: min_max

name: typhoon
_target_: typhoon.masking.Typhoon
rate: 0.3
final_rate: null
counting: occurrences  # or sequences: a type counts once per sequence, and the budget is not met exactly
placebo: false  # shuffle the weights among types of like frequency
