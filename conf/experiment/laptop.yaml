# @package _global_
# A small study for a CPU: 20 runs.
experiment:
  name: laptop

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: mrpc
      backbone: bert_tiny
      seed: range(5)
      masker: none,random,whole_word,typhoon
