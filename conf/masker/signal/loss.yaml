_target_: typhoon.masking.Loss
sign: 1  # -1 masks the types with a low signal more
