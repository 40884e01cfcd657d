# @package _global_
# The paper's grid: 90 runs.
experiment:
  name: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: mrpc,cola
      backbone: tinybert,distilbert,bert_base
      seed: range(5)
      masker: random,whole_word,typhoon
