# 80% the mask token, 10% a random token, 10% unchanged.
_target_: typhoon.masking.BertCorruption
