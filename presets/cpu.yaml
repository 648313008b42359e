# Real data on a laptop: a frozen ImageNet encoder, narrower models and fewer epochs.
labeller: {name: rules}
encoder: {source: own, depth: head}
cmcl:
  model: {width: 128}
  training: {epochs: 8, learning_rate: 2.0e-3, early_epochs: 3}
git:
  weights: null
  small: {tower: encoder, width: 96, heads: 2, layers: 2, dropout: 0}
  training:
    epochs: 5
    batch_size: 16
    learning_rate: 2.0e-3
    warmup_steps: 60
    max_gradient_norm: 1
    selection: nlg_without_meteor
vlm:
  image_size: 256
  training: {epochs: 2, batch_size: 8, learning_rate: 1.0e-3, warmup_steps: 10, early_epochs: 0}
r2gen:
  encoder: null
  images: null
  model: {width: 128, heads: 4, layers: 2, feed_forward: 128}
  training: &transformer_training
    epochs: 6
    learning_rate: 2.0e-3
    rates: {}
    warmup_steps: 40
    schedule: linear
    early_epochs: 2
r2gen_cmn:
  encoder: null
  images: null
  model: {width: 128, heads: 4, layers: 2, feed_forward: 128, slots: 256}
  training: *transformer_training
warm_start:
  weights: null
  encoder: null
  images: null
  small: {width: 128, heads: 4, layers: 2}
  training: {epochs: 6, learning_rate: 1.0e-3, warmup_steps: 40, schedule: linear, early_epochs: 2}
