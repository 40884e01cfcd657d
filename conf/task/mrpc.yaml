# Are two sentences paraphrases? Dolan and Brockett 2005.
defaults: [custom, _self_]

name: mrpc
hub: nyu-mll/glue
hub_config: mrpc
data_dir: ${under:${data_root},glue/mrpc}
text: [sentence1, sentence2]
classes: [not_equivalent, equivalent]
primary_metric: f1
