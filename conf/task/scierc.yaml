# The relation between two marked entities in a scientific abstract. Luan et al. 2018. Needs a local copy.
defaults: [custom, _self_]

name: scierc
data_dir: ${under:${data_root},science/scierc}
primary_metric: macro_f1
never_mask: ["[[", "]]", "<<", ">>"]
group_by_first_text: true
