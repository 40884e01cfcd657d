# How alike are two sentences, from 0 to 5? Cer et al. 2017.
defaults: [custom, _self_]

name: stsb
hub: nyu-mll/glue
hub_config: stsb
data_dir: ${under:${data_root},glue/stsb}
text: [sentence1, sentence2]
regression: true
primary_metric: spearman
