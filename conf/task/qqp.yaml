# Do two Quora questions ask the same? Iyer, Dandekar and Csernai 2017.
defaults: [custom, _self_]

name: qqp
hub: nyu-mll/glue
hub_config: qqp
data_dir: ${under:${data_root},glue/qqp}
text: [question1, question2]
classes: [not_duplicate, duplicate]
primary_metric: f1
