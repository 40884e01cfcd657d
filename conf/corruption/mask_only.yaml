_target_: typhoon.masking.MaskOnly
