# No labels: the MLM phase runs alone, on mlm.extra_text, and exports the adapted model.
defaults: [custom, _self_]

name: none
