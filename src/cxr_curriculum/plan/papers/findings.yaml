# Models that are told which findings to report. Written as you would write your own in config.yaml.

experiments:
  cnn_hlstm-told: {like: cnn_hlstm, findings: prompt}
  cnn_hlstm-told-cmcl: {like: cnn_hlstm-told, curriculum: {scores: [d1, d2, d3, d4]}}

  # Chosen on IU X-Ray's training and validation studies, for the frozen ResNet-50 of `cpu`: see docs/beyond.md.
  best-by-finding:
    like: best
    penalty: 1
    thresholds: {Cardiomegaly: 0.13, Lung Opacity: 0.29, Atelectasis: 0.19, Pleural Effusion: 0.13, Support Devices: 0.31}

tables:
  told_findings:
    title: CNN-HLSTM told the findings that a head reads from the images, with and without CMCL
    rows:
      - {name: told, system: cnn_hlstm-told}
      - {name: told_shuffled, system: cnn_hlstm-told.shuffled, against: told}
      - {name: told+cmcl, system: cnn_hlstm-told-cmcl, against: told}
      - {name: told+cmcl_shuffled, system: cnn_hlstm-told-cmcl.shuffled, against: told+cmcl}
      - {system: constant, against: told}

  best_by_finding:
    title: Our recipe with a threshold for each finding
    against: best-by-finding
    rows: [best-by-finding, {name: shuffled, system: best-by-finding.shuffled}, constant]
