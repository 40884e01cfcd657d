# @package _global_
# MLM, SimCSE and both, and all weights against LoRA, on validation rows of banking77: 15 runs.
# Each arm has the learning rate that was best for it in objectives_tune.
defaults:
  - override /task: custom
  - override /backbone: bert_tiny
  - override /recipe: few_labels

experiment:
  name: objectives
  arms:
    - masker=random objective=mlm,mlm_simcse mlm.learning_rate=5e-4
    - masker=random objective=simcse mlm.learning_rate=1.25e-4
    - masker=random mlm.trainable=lora mlm.learning_rate=5e-4
    - masker=none finetune.learning_rate=6e-4  # its own best in few_labels_tune

task:
  name: banking77
  data_dir: ${under:${data_root},few_labels_tuning/${task.name}}
  labels_per_class: 5
  primary_metric: accuracy
evaluate: {test: false, batch_size: 128}
export: {model: false}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
