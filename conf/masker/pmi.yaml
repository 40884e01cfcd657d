name: pmi
_target_: typhoon.masking.PmiMasking
rate: 0.3
final_rate: null
longest: 5  # words in a collocation
min_count: 3  # distinct sentences are few, so this is far below what a pretraining corpus would take
keep: 0.5  # the share of each length's n-grams that become collocations
