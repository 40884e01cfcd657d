# @package _global_
# The spread ablation. Random masking ignores the spread, so this is 20 runs.
experiment:
  name: delta

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: mrpc
      backbone: bert_base
      seed: range(5)
      masker: random,typhoon
      delta: default,wide,max
