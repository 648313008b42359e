# The field's usual baselines. Their recipes are the sections `r2gen` and `r2gen_cmn` of config.yaml.

experiments:
  transformer: {model: transformer}
  r2gen: {model: r2gen}
  r2gen_cmn: {model: r2gen_cmn}

tables:
  baselines:
    title: The field's usual baselines beside our recipe and the controls
    against: r2gen
    rows:
      - transformer
      - r2gen
      - r2gen_cmn
      - best
      - {name: r2gen_shuffled, system: r2gen.shuffled}
      - constant
      - random
      - nearest
