_target_: typhoon.masking.ShrunkMean
prior_count: 5  # positions at the overall mean that each type starts with
