name: whole_word
_target_: typhoon.masking.WholeWordMasking
rate: 0.3
final_rate: null
