# The experiments that neither paper ran. Written as you would write your own in config.yaml.

experiments:
  best: {model: best}
  cnn_hlstm-d0: {like: cnn_hlstm, curriculum: {scores: [d0]}}
  cnn_hlstm-cl: {like: cnn_hlstm, curriculum: {route: length}}
  cnn_hlstm-d1-d2-d3-d4-d5-dynamic: {like: cnn_hlstm, curriculum: {scores: [d1, d2, d3, d4, d5]}}
  cnn_hlstm-d1-d2-d3-d4-fair: {like: cnn_hlstm-d1-d2-d3-d4-dynamic, curriculum: {route: fair}}
  git-mv-c-cmcl: {like: git-mv-c, curriculum: {scores: [d1, d2, d3, d4]}}
  git-mv-c-cl-cls-ipw: {like: git-mv-c-cl-cls, curriculum: {reweighted: true}}

tables:
  # Each row is tested against the one that lacks its change.
  beyond:
    title: Experiments that neither paper ran
    rows:
      - {name: baseline, system: cnn_hlstm}
      - {system: constant, against: baseline}
      - {system: best, against: baseline}
      - {name: best_shuffled, system: best.shuffled, against: best}
      - {name: random_order, system: cnn_hlstm-d0, against: baseline}
      - {name: length_curriculum, system: cnn_hlstm-cl, against: baseline}
      - {name: cmcl, system: cnn_hlstm-d1-d2-d3-d4-dynamic, against: baseline}
      - {name: cmcl+length, system: cnn_hlstm-d1-d2-d3-d4-d5-dynamic, against: cmcl}
      - {name: cmcl_fair, system: cnn_hlstm-d1-d2-d3-d4-fair, against: cmcl}
      - {name: git, system: git-mv-c}
      - {name: git+cmcl, system: git-mv-c-cmcl, against: git}
      - {name: git+cl, system: git-mv-c-cl, against: git}
      - {name: git+cls, system: git-mv-c-cls, against: git}
      - {name: git+cl+cls, system: git-mv-c-cl-cls, against: git+cl}
      - {name: git+cl+cls+ipw, system: git-mv-c-cl-cls-ipw, against: git+cl+cls}

  best_controls:
    title: Our best recipe beside systems that learn nothing or see the wrong images
    against: best
    rows: [best, {name: best_shuffled, system: best.shuffled}, constant, random, nearest]
