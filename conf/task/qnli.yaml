# Does a sentence answer a question? From SQuAD, Rajpurkar et al. 2016.
defaults: [custom, _self_]

name: qnli
hub: nyu-mll/glue
hub_config: qnli
data_dir: ${under:${data_root},glue/qnli}
text: [question, sentence]
classes: [entailment, not_entailment]
primary_metric: accuracy
group_by_first_text: true
