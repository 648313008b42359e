# Can a table find a curriculum that does help? This one knows which pairs are true, and never gets to the others.
seeds: [0, 1, 2]
experiments:
  noisy: {like: cnn_hlstm, data: {mismatch: 0.4}, training: {keep: last}}
  true_first:
    like: noisy
    curriculum: {scores: [swapped], pacing: linear, duration: 100000, schedule: {initial_competence: 0.6, batching: false}}
  random_order: {like: true_first, curriculum: {scores: [d0]}}
tables:
  positive_control: {rows: [noisy, true_first, random_order], against: noisy, metrics: [image_gain, f1_abnormal]}
suspect_pairs: {experiment: noisy}
