# @package _global_
# Seven maskers at the same three masking rates, on validation rows of banking77: 84 runs.
# The challenger of random masking is the arm with the highest mean accuracy, and random takes its own best rate.
defaults:
  - override /task: custom
  - override /backbone: bert_tiny
  - override /recipe: few_labels

experiment:
  name: across_tasks_explore
  arms:
    - masker=random,idf,attention,position_loss
    - masker=random masker.name=topical masker._target_=benchmarks.own_maskers.TopicalMasking
    - masker=attention masker.name=idf_attention masker._target_=benchmarks.own_maskers.IdfAttentionMasking
    - masker=random masker.name=varied_rate masker._target_=benchmarks.own_maskers.VariedRateMasking

task:
  name: banking77
  data_dir: ${under:${data_root},few_labels_tuning/${task.name}}
  labels_per_class: 5
  primary_metric: accuracy
evaluate: {batch_size: 128}
export: {model: false, token_rates: false}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(70,74)
      masker.rate: 0.3,0.4,0.5
