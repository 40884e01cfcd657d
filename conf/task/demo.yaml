# @package _global_
# Short synthetic reviews, to try the pipeline with no data download. Global, so that it can pick the backbone.
defaults:
  - custom@task
  - _self_
  - override /backbone: bert_tiny

task:
  name: demo
  synthetic: true
  primary_metric: accuracy
