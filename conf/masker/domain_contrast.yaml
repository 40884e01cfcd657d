# @package _global_
# The static masker, with the file that `typhoon-score domain_contrast` writes by default.
defaults: [static, _self_]

masker:
  name: domain_contrast
  scores: ${output_root}/scores/domain_contrast-${task.name}-${backbone.name}.csv
