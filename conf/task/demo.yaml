# Short synthetic reviews, to try the pipeline with no data download.
defaults:
  - custom
  - _self_
  - override /backbone: bert_tiny

name: demo
synthetic: true
primary_metric: accuracy
