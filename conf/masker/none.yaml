# The control: no MLM phase.
name: none
rate: null  # both ignored, so that a sweep over rates may include this arm
final_rate: null
