# Does one text entail another? The RTE challenges, Dagan et al. 2006 and later.
defaults: [custom, _self_]

name: rte
hub: nyu-mll/glue
hub_config: rte
data_dir: ${under:${data_root},glue/rte}
text: [sentence1, sentence2]
classes: [entailment, not_entailment]
primary_metric: accuracy
group_by_first_text: true
