# @package _global_
# For typhoon-compare: the best masker of across_tasks_explore against random masking, on the mean of five data sets.
# See results/few_labels/README.md.
defaults:
  - override /task: custom
  - override /backbone: bert_tiny
  - override /recipe: few_labels

compare:
  name: across_tasks
  tasks: [task.name=stackoverflow, task.name=clinc150, task.name=biomedical, task.name=trec, task.name=tweet_emotion]
  arms: [none finetune.learning_rate=6e-4, random, position_loss]
  primary: [position_loss, random]
  mean: true
  grid: []  # both maskers were best at the recipe's masking rate, and few_labels_tune chose the control's learning rate
  looks: [6, 12, 18]
  margin: 0.005
  first_seed: 2000  # masks_confirm has scored seeds from 1000 on three of these test splits

task:
  data_dir: ${under:${data_root},few_labels_test/${task.name}}
  labels_per_class: 5
  primary_metric: accuracy
evaluate: {batch_size: 128}
export: {token_rates: false}
