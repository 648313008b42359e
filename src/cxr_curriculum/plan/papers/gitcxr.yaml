# GIT-CXR (Sîrbu et al.). Written as you would write your own in config.yaml.

experiments:
  git-sv: {model: git, views: sv}
  git-sv-c: {like: git-sv, context: true}
  git-sv-c-cls: {like: git-sv-c, classifier: true}
  git-sv-c-cl: {like: git-sv-c, curriculum: {route: length}}
  git-sv-c-cl-cls: {like: git-sv-c-cl, classifier: true}

  git-mv: {model: git, views: mv}
  git-mv-c: {like: git-mv, context: true}
  git-mv-c-cls: {like: git-mv-c, classifier: true}
  git-mv-c-cl: {like: git-mv-c, curriculum: {route: length}}
  git-mv-c-cl-cls: {like: git-mv-c-cl, classifier: true}

tables:
  gitcxr_table1:
    title: "GIT-CXR, Table 1: beside the published systems"
    against_published: true
    rows:
      - {name: GIT-CXR (MV+C+CL), system: git-mv-c-cl}
      - {name: GIT-CXR (SV+C+CL), system: git-sv-c-cl}

  # Each variant is tested against itself without the curriculum; else without the classifier; else the context.
  gitcxr_table2:
    title: "GIT-CXR, Table 2: the ablation"
    rows:
      - {name: GIT-CXR (SV), system: git-sv}
      - {name: GIT-CXR (MV), system: git-mv}
      - {name: GIT-CXR (SV+C), system: git-sv-c, against: GIT-CXR (SV)}
      - {name: GIT-CXR (MV+C), system: git-mv-c, against: GIT-CXR (MV)}
      - {name: GIT-CXR-CLS (SV+C), system: git-sv-c-cls, against: GIT-CXR (SV+C)}
      - {name: GIT-CXR-CLS (MV+C), system: git-mv-c-cls, against: GIT-CXR (MV+C)}
      - {name: GIT-CXR (SV+C+CL), system: git-sv-c-cl, against: GIT-CXR (SV+C)}
      - {name: GIT-CXR (MV+C+CL), system: git-mv-c-cl, against: GIT-CXR (MV+C)}
      - {name: GIT-CXR-CLS (SV+C+CL), system: git-sv-c-cl-cls, against: GIT-CXR-CLS (SV+C)}
      - {name: GIT-CXR-CLS (MV+C+CL), system: git-mv-c-cl-cls, against: GIT-CXR-CLS (MV+C)}

  gitcxr_table3:
    title: "GIT-CXR, Table 3: each observation for GIT-CXR (MV+C+CL)"
    by_observation: true
    rows:
      - {name: GIT-CXR (MV+C+CL), system: git-mv-c-cl}

  gitcxr_controls:
    title: GIT-CXR beside systems that learn nothing or see the wrong images
    against: baseline
    rows:
      - {name: baseline, system: git-mv}
      - {name: baseline_shuffled, system: git-mv.shuffled}
      - {name: curriculum, system: git-mv-c-cl}
      - {name: curriculum_shuffled, system: git-mv-c-cl.shuffled, against: curriculum}
      - constant
      - random
      - nearest
