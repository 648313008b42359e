# The generated phantoms, in a few minutes. The numbers show that the pipeline works, and nothing more.
seeds: [0]
labeller: {name: rules}
encoder: {source: own, depth: head}
cmcl:
  model: {width: 96, dropout: 0.1}
  training: {epochs: 20, learning_rate: 3.0e-3, early_epochs: 0}
git:
  weights: null
  training: {selection: nlg_without_meteor}
