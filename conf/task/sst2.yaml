# The sentiment of a film review. Socher et al. 2013.
defaults: [custom, _self_]

name: sst2
hub: nyu-mll/glue
hub_config: sst2
data_dir: ${under:${data_root},glue/sst2}
text: [sentence]
classes: [negative, positive]
primary_metric: accuracy
