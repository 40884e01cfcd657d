name: random
_target_: typhoon.masking.RandomMasking
rate: 0.3  # the expected share of maskable tokens picked
final_rate: null  # the rate moves linearly to this one over the phase
