# @package _global_
# Chooses the learning rate of each arm of experiment=objectives, on a seed of its own: 14 runs.
defaults:
  - override /task: custom
  - override /backbone: bert_tiny
  - override /recipe: few_labels

experiment:
  name: objectives_tune
  arms:
    - masker=random objective=simcse mlm.learning_rate=3e-5,1.25e-4,5e-4
    - masker=random objective=mlm_simcse mlm.learning_rate=1.25e-4,5e-4,2e-3
    - masker=random mlm.learning_rate=1.25e-4,5e-4,2e-3,8e-3
    - masker=random mlm.trainable=lora mlm.learning_rate=5e-4,2e-3,8e-3,3.2e-2

seed: 50
task:
  name: banking77
  data_dir: ${under:${data_root},few_labels_tuning/${task.name}}
  labels_per_class: 5
  primary_metric: accuracy
evaluate: {test: false, batch_size: 128}
export: {model: false}

hydra:
  mode: MULTIRUN
