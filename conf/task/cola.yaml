# Is a sentence grammatical? Warstadt, Singh and Bowman 2018.
defaults: [custom, _self_]

name: cola
hub: nyu-mll/glue
hub_config: cola
data_dir: ${under:${data_root},glue/cola}
text: [sentence]
classes: [unacceptable, acceptable]
primary_metric: matthews
