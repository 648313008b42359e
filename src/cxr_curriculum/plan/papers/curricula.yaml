# When does a curriculum help? Written as you would write your own in config.yaml.
# The model and the conditions were chosen on IU X-Ray's validation split at `cpu`, without any curriculum. This design
# was fixed before the first test score, and its main metric is the first under `metrics`: see docs/curricula.md.

experiments:
  head_reader:
    like: cnn_hlstm
    findings: none
    encoder: {source: own, checkpoint: null, depth: head, train: none}
    model: {reads: head, width: 64, dropout: 0.1}
    training: {epochs: 5, learning_rate: 8.0e-3, schedule: cosine, early_epochs: 0, keep: last}
  head_reader-d0: {like: head_reader, curriculum: {scores: [d0], duration: 50%}}
  head_reader-cmcl: {like: head_reader, curriculum: {scores: [d1, d2, d3, d4], duration: 50%}}
  head_reader-cmcl-reversed: {like: head_reader-cmcl, curriculum: {reverse: true}}
  head_reader-cl: {like: head_reader, curriculum: length}
  head_reader-self_paced: {like: head_reader, curriculum: {route: self_paced, duration: 50%}}
  head_reader-superloss: {like: head_reader, curriculum: {route: superloss}}
  head_reader-reducible: {like: head_reader, curriculum: {route: reducible}}

tables:
  when_curricula_help:
    title: Seven curricula against none, with clean data, few steps, little data and mismatched pairs
    metrics: [image_gain, bleu4, f1_abnormal]
    conditions:
      clean: {}
      few_steps: {training: {epochs: 1}}
      little_data: {data: {fraction: 0.1, same_steps: false}, training: {epochs: 20}}
      mismatched: {data: {mismatch: 0.4}}
    against: no_curriculum
    rows:
      - {name: no_curriculum, system: head_reader}
      - {name: random_order, system: head_reader-d0}
      - {name: cmcl, system: head_reader-cmcl}
      - {name: hardest_first, system: head_reader-cmcl-reversed}
      - {name: length, system: head_reader-cl}
      - {name: self_paced, system: head_reader-self_paced}
      - {name: superloss, system: head_reader-superloss}
      - {name: reducible, system: head_reader-reducible}
