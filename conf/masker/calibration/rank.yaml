_target_: typhoon.masking.Rank
spread: ${delta.spread}
