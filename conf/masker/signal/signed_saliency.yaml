_target_: typhoon.masking.SignedSaliency
sign: 1  # -1 masks the types with a low signal more
