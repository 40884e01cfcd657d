defaults:
  - _self_
  - backbone: distilbert
  - task: mrpc
  - delta: default
  - masker: typhoon
  - objective: mlm
  - corruption: mask_only
  - recipe: paper
  - trainer: default
  - logger: csv
  - launcher: serial
  - callbacks: none
  - experiment: null
  - override hydra/sweeper: typhoon
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
output_root: outputs
runs_dir: null  # where the runs' folders go. null is output_root
data_root: null  # a folder with glue/mrpc, glue/cola, science/scierc, ... to use in place of the hub
dry_run: false  # check and list the jobs, and say which are done
callbacks: {}

backbone:
  revision: null  # a commit, tag or branch of a model on the hub. null is its latest
  pretrained: true  # false takes only the architecture and the tokenizer, and starts from random weights
  size:  # with pretrained=false. null is the checkpoint's, and the last two then follow hidden in proportion
    layers: null
    hidden: null
    heads: null
    feed_forward: null

mlm:
  epochs: 3
  max_steps: null
  batch_size: 16  # per optimiser step, over all devices
  learning_rate: ${backbone.mlm_learning_rate}
  weight_decay: 0.01
  warmup: 0.06  # share of the steps
  clip_norm: 1.0
  optimizer: {_target_: torch.optim.AdamW}
  schedule: {_target_: transformers.get_linear_schedule_with_warmup}
  dropout: null  # null is the backbone's own
  vocabulary: null  # corpus: the softmax and the optimiser cover only the types in the MLM text
  group_by_length: false  # batches of like lengths
  seed: null  # null is seed. With a number, runs of every seed share one MLM phase
  text: task  # the task's text and extra_text. extra: extra_text alone, so that all tasks share the phase
  max_length: null  # with text=extra, the tokens in a window. null is 128, or the model's limit if lower
  extra_text: []  # files of unlabelled text
  extra_text_column: null  # in a table. null is "text"
  snapshots: []  # steps whose weights the store keeps, for finetune.from_step
  validate_every: null  # steps between validations. null is each epoch
  trainable: all  # embeddings: the word embeddings alone. lora: adapters, merged into the saved weights
  lora:
    rank: 8
    alpha: 16
    layers: []  # such as [query,value]. Empty is every linear layer of the encoder
  head_warmup:  # train the MLM head alone first, for a backbone whose head never trained
    steps: 0
    learning_rate: 1.0e-3

finetune:
  epochs: 3  # 0 runs the MLM phase alone
  max_steps: null
  batch_size: 16
  learning_rate: ${backbone.finetune_learning_rate}
  weight_decay: 0.01
  warmup: 0.06
  clip_norm: 1.0
  optimizer: {_target_: torch.optim.AdamW}
  schedule: {_target_: transformers.get_linear_schedule_with_warmup}
  dropout: null  # null is the backbone's own
  from_step: null  # one of mlm.snapshots, to fine-tune the weights of that step. null is the phase's end
  min_steps: null  # at least this many steps, however few the rows
  keep_last: false  # keep the last step's weights, not those of the best validation score
  pooling: null  # mean: a linear head on the mean of the tokens. null is the backbone's own head
  head_learning_rate: null  # null is learning_rate
  pretrained_share: null  # start from the adapted weights with this share of the pretrained ones mixed in
  class_weights: null  # balanced weighs each class alike in the loss. Or some by name, as {spam:3}

evaluate:
  test: true  # false while tuning
  batch_size: 32

export:
  model: true
  adapted_model: false  # always written when there is no fine-tuning
  token_rates: true  # of a masker that has a rate for each type

# Finished stages, which runs share. typhoon-store lists and prunes them.
store:
  dir: null  # null is <output_root>/.store
  keep: true  # false deletes the stages that a run made when it ends
  rerun: null  # adapt, finetune or evaluate: run that stage and the later ones again

checkpoint:
  every_seconds: 300

# How the work is done. These are no part of a run's identity.
speed:
  fast_path: true  # false takes the stock padded path
  fixed_shapes: false  # pad batches to a few shapes
  compile: null  # a torch.compile mode, such as default or reduce-overhead. Implies fixed_shapes
  threads: null  # null is PyTorch's choice
  loader_workers: 0
  cache_dir: ${output_root}/.cache  # tokenised text

experiment:
  name: null
  primary: null  # [a, b]: one comparison, declared before the runs
  arms: []  # for arms that are no plain grid: each one's overrides, as on the command line

hydra:
  output_subdir: null
  callbacks:
    best_settings: {_target_: typhoon.cli.optuna_sweep.PrintBestSettings}  # after a search by Optuna
  run:
    dir: .
  sweep:
    dir: ${under:${output_root},.sweeps}/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: .
  help:
    app_name: typhoon-train
    header: |
      Continue MLM training with a masking strategy, fine-tune a classifier, and score it.

        typhoon-train task=demo
        typhoon-train -m task=mrpc backbone=bert_tiny masker=none,random,typhoon seed=0,1,2
