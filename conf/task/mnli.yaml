# Does a premise entail a hypothesis? Williams, Nangia and Bowman 2018.
defaults: [custom, _self_]

name: mnli
hub: nyu-mll/glue
hub_config: mnli
data_dir: ${under:${data_root},glue/mnli}
text: [premise, hypothesis]
classes: [entailment, neutral, contradiction]
primary_metric: accuracy
group_by_first_text: true
