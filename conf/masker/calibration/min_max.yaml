_target_: typhoon.masking.MinMax
spread: ${delta.spread}
