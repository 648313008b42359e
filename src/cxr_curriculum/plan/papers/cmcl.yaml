# CMCL (Liu et al., ACL 2021). Written as you would write your own in config.yaml.

experiments:
  nic: {model: nic}
  spatial_attention: {model: spatial_attention}
  adaptive_attention: {model: adaptive_attention}
  cnn_hlstm: {model: cnn_hlstm}
  hlstm_att_dual: {model: hlstm_att_dual}
  co_attention: {model: co_attention}

  cnn_hlstm-d1-d2-d3-d4-dynamic: {like: cnn_hlstm, curriculum: &cmcl {scores: [d1, d2, d3, d4]}}
  nic-d1-d2-d3-d4-dynamic: {like: nic, curriculum: *cmcl}
  spatial_attention-d1-d2-d3-d4-dynamic: {like: spatial_attention, curriculum: *cmcl}
  adaptive_attention-d1-d2-d3-d4-dynamic: {like: adaptive_attention, curriculum: *cmcl}
  hlstm_att_dual-d1-d2-d3-d4-dynamic: {like: hlstm_att_dual, curriculum: *cmcl}
  co_attention-d1-d2-d3-d4-dynamic: {like: co_attention, curriculum: *cmcl}

  cnn_hlstm-d1: {like: cnn_hlstm, curriculum: {scores: [d1]}}
  cnn_hlstm-d2: {like: cnn_hlstm, curriculum: {scores: [d2]}}
  cnn_hlstm-d3: {like: cnn_hlstm, curriculum: {scores: [d3]}}
  cnn_hlstm-d4: {like: cnn_hlstm, curriculum: {scores: [d4]}}
  cnn_hlstm-d1-d2-dynamic: {like: cnn_hlstm, curriculum: {scores: [d1, d2]}}
  cnn_hlstm-d1-d2-d3-dynamic: {like: cnn_hlstm, curriculum: {scores: [d1, d2, d3]}}
  cnn_hlstm-d1-d2-d3-d4-fuse: {like: cnn_hlstm-d1-d2-d3-d4-dynamic, curriculum: {route: fuse}}
  cnn_hlstm-d1-d2-d3-d4-random: {like: cnn_hlstm-d1-d2-d3-d4-dynamic, curriculum: {route: random}}
  cnn_hlstm-d1-d2-d3-d4-sequential: {like: cnn_hlstm-d1-d2-d3-d4-dynamic, curriculum: {route: sequential}}

tables:
  table1:
    title: "CMCL, Table 1: each model with and without CMCL"
    across_datasets: true
    columns: [model, curriculum]
    rows:
      - nic
      - {name: nic+cmcl, system: nic-d1-d2-d3-d4-dynamic, against: nic}
      - spatial_attention
      - {name: spatial_attention+cmcl, system: spatial_attention-d1-d2-d3-d4-dynamic, against: spatial_attention}
      - adaptive_attention
      - {name: adaptive_attention+cmcl, system: adaptive_attention-d1-d2-d3-d4-dynamic, against: adaptive_attention}
      - cnn_hlstm
      - {name: cnn_hlstm+cmcl, system: cnn_hlstm-d1-d2-d3-d4-dynamic, against: cnn_hlstm}
      - hlstm_att_dual
      - {name: hlstm_att_dual+cmcl, system: hlstm_att_dual-d1-d2-d3-d4-dynamic, against: hlstm_att_dual}
      - co_attention
      - {name: co_attention+cmcl, system: co_attention-d1-d2-d3-d4-dynamic, against: co_attention}

  table2:
    title: "CMCL, Table 2: beside the published systems"
    across_datasets: true
    against_published: true
    columns: [model, curriculum]
    rows:
      - co_attention
      - {name: co_attention+cmcl, system: co_attention-d1-d2-d3-d4-dynamic, against: co_attention}

  table4:
    title: "CMCL, Table 4: difficulty scores and routes on CNN-HLSTM"
    columns: [difficulties, route]
    against: baseline
    rows:
      - {name: baseline, system: cnn_hlstm}
      - {name: a, system: cnn_hlstm-d1}
      - {name: b, system: cnn_hlstm-d2}
      - {name: c, system: cnn_hlstm-d3}
      - {name: d, system: cnn_hlstm-d4}
      - {name: e, system: cnn_hlstm-d1-d2-dynamic}
      - {name: f, system: cnn_hlstm-d1-d2-d3-dynamic}
      - {name: g, system: cnn_hlstm-d1-d2-d3-d4-dynamic}
      - {name: h, system: cnn_hlstm-d1-d2-d3-d4-fuse}
      - {name: i, system: cnn_hlstm-d1-d2-d3-d4-random}
      - {name: j, system: cnn_hlstm-d1-d2-d3-d4-sequential}

  controls:
    title: CNN-HLSTM beside systems that learn nothing or see the wrong images
    against: baseline
    rows:
      - {name: baseline, system: cnn_hlstm}
      - {name: baseline_shuffled, system: cnn_hlstm.shuffled}
      - {name: cmcl, system: cnn_hlstm-d1-d2-d3-d4-dynamic}
      - {name: cmcl_shuffled, system: cnn_hlstm-d1-d2-d3-d4-dynamic.shuffled, against: cmcl}
      - constant
      - random
      - nearest
