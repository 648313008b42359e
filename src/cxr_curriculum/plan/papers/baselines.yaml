# The field's usual baselines. Their recipes are the sections `r2gen`, `r2gen_cmn` and `warm_start` of config.yaml.

experiments:
  transformer: {model: transformer}
  r2gen: {model: r2gen}
  r2gen_cmn: {model: r2gen_cmn}
  warm_start: {model: warm_start}

tables:
  baselines:
    title: The field's usual baselines beside our recipe and the controls
    against: r2gen
    against_published: true
    cut_references: true
    rows:
      - transformer
      - r2gen
      - r2gen_cmn
      - warm_start
      - best
      - {name: r2gen_shuffled, system: r2gen.shuffled}
      - constant
      - random
      - nearest
