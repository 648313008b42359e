# A plain decoder that is tuned on rewards. Written as you would write your own in config.yaml.
# Its settings were chosen on IU X-Ray's validation split at `cpu`: see docs/rewards.md.

experiments:
  unrewarded:
    like: cnn_hlstm
    findings: none
    model: {reads: head, width: 128, dropout: 0.1}
    objective: {name: cross_entropy, weights: rarity}
    training: {epochs: 6, learning_rate: 5.0e-3, schedule: cosine, early_epochs: 0, selection: bleu4, keep: last}
  rewarded:
    like: unrewarded
    init_from: unrewarded
    objective:
      name: grpo
      rewards: {f1_abnormal: 7, f1_example: 0.3, bleu4: 2.5, no_repetition: 2, length_match: 0.7}
      samples: 8
      temperature: 0.5
      kl: 0
      cross_entropy: 0.2
    training: {epochs: 4, learning_rate: 1.5e-3, schedule: linear}

tables:
  rewarded:
    title: A plain decoder before and after it is tuned on rewards
    rows:
      - unrewarded
      - {system: rewarded, against: unrewarded}
      - {name: rewarded_shuffled, system: rewarded.shuffled, against: rewarded}
      - {system: constant, against: rewarded}
