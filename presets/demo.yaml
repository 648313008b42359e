# The generated phantoms, in a few minutes. The numbers show that the pipeline works, and nothing more.
seeds: [0]
labeller: {name: rules}
review: {studies: 20}
encoder: {source: own, depth: head}
cmcl:
  model: {width: 96, dropout: 0.1}
  training: {epochs: 20, learning_rate: 3.0e-3, early_epochs: 0}
git:
  weights: null
  small: {width: 64, heads: 2, layers: 2, vision_layers: 1, image_size: 64, dropout: 0}
  training:
    epochs: 16
    patience: null
    batch_size: 16
    learning_rate: 3.0e-3
    warmup_steps: 20
    max_gradient_norm: 1
    selection: nlg_without_meteor
best:
  styles: 8
  training: {epochs: 40, batch_size: 16}
  writing: {drafts: 32, revisions: 2}
vlm:
  image_size: 192
  text: {report_tokens: 96}
  training: {epochs: 3, batch_size: 8, learning_rate: 1.0e-3, warmup_steps: 5, early_epochs: 0}
r2gen:
  encoder: null
  images: null
  model: {width: 48, heads: 2, layers: 1, feed_forward: 48, dropout: 0, region_dropout: 0.1}
  training: &transformer_training
    epochs: 16
    learning_rate: 5.0e-3
    rates: {}
    warmup_steps: 20
    schedule: linear
    early_epochs: 0
r2gen_cmn:
  encoder: null
  images: null
  model: {width: 48, heads: 2, layers: 1, feed_forward: 48, dropout: 0, region_dropout: 0.1, slots: 64, nearest: 8}
  training: *transformer_training
warm_start:
  weights: null
  encoder: null
  images: null
  small: {width: 48, heads: 2, layers: 1, dropout: 0}
  training: {epochs: 16, learning_rate: 5.0e-3, warmup_steps: 20, schedule: linear, patience: null}
