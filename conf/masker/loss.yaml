# @package _global_
# Types that the model reconstructs badly are masked more. masker.signal.sign=-1 prefers the easy ones.
defaults:
  - typhoon_stable
  - _self_
  - override signal@masker.signal: loss

masker:
  name: loss
