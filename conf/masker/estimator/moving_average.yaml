_target_: typhoon.masking.MovingAverage
ema: 0.8  # the weight of the newest estimate
