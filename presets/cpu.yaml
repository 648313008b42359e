# Real data on a laptop: a frozen ImageNet encoder, narrower models and fewer epochs.
seeds: [0]
labeller: {name: rules}
encoder: {source: own, depth: head}
cmcl:
  model: {width: 256}
  training: {epochs: 12, learning_rate: 1.0e-3, early_epochs: 3}
git:
  weights: null
  training: {selection: nlg_without_meteor}
