# @package _global_
# The paper's grid, and the arm with no MLM phase that it lacks: 120 runs.
experiment:
  name: paper_with_control

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: mrpc,cola
      backbone: tinybert,distilbert,bert_base
      seed: range(5)
      masker: none,random,whole_word,typhoon
