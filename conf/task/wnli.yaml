# Winograd schemas as entailment. Levesque, Davis and Morgenstern 2012.
defaults: [custom, _self_]

name: wnli
hub: nyu-mll/glue
hub_config: wnli
data_dir: ${under:${data_root},glue/wnli}
text: [sentence1, sentence2]
classes: [not_entailment, entailment]
primary_metric: accuracy
group_by_first_text: true
