# @package _global_
# The static masker, with the file that `typhoon-score task_guided` writes by default.
defaults: [static, _self_]

masker:
  name: task_guided
  scores: ${output_root}/scores/task_guided-${task.name}-${backbone.name}.csv
