# yaml-language-server: $schema=config.schema.json
# Your choices. On the command line: --config dataset=iu_xray preset=cpu 'cmcl={training: {epochs: 5}}'

dataset: demo # demo (drawn phantoms), iu_xray, mimic_cxr, chexpert_plus, or a name under `datasets`
data_dir: # holds iu_xray/, mimic_cxr/, chexpert/ and chexpert_plus/; leave empty for the demo
preset: # paper, cpu or demo; empty means demo for the demo dataset, and paper otherwise

# For your own data (docs/own-data.md), or a dataset that is not under data_dir:
#   datasets:
#     ours: {layout: folder, root: /data/export, columns: {accession: Accession No, report: Report Text}}
# For your own experiments and tables (docs/experiments.md):
#   experiments:
#     hard_first: {like: cnn_hlstm-d3, curriculum: {reverse: true}}
#   tables:
#     order: {rows: [cnn_hlstm, cnn_hlstm-d3, hard_first, constant], against: cnn_hlstm}
# For your own scores, models, methods, metrics and predictions, add `extensions:` (docs/extending.md).

# --- The papers' values, of the keys in docs/settings.md. presets/ changes some; a value that you set here beats both.
# seeds: [0, 1, 2]
# compare_datasets: [] # of Tables 1 and 2; empty means `dataset`
# checkpoint_seconds: 120
# processes_per_run: 1 # one training over this many GPUs (docs/cluster.md)
# cluster: {max_minutes: 1440, max_memory_mb: 32000, gpus: true, gpu_resources: {}} # docs/cluster.md
#
# labeller: # docs/labels.md
#   name: chexbert # or rules
#   weights: StanfordAIMI/RRG_scorers
#   bert: google-bert/bert-base-uncased
#
# encoder: # docs/encoder.md
#   weights: microsoft/resnet-50 # or any vision checkpoint of transformers or timm
#   source: chexpert # or own, or checkpoint
#   depth: all # or last_stage, or head
#
# curriculum: # for the curricula of every method
#   difficulty:
#     normal_words: ["no", normal, clear, stable]
#     d4: mean # or sum
#   schedule: {initial_competence: 0.01, power: 2, batching: true, replacement: false}
#   duration: null # T in steps, or as 25%; null takes it from the baseline's curve
#   fuse: scaled # or raw
#   bins: 10 # of the length curriculum
#   fraction: 0.25
#
# cmcl: # docs/cmcl.md
#   model: {width: 512, dropout: 0.3}
#   findings: none # or prompt: the decoder is told the findings (docs/beyond.md)
#   training:
#     epochs: 30
#     batch_size: 16
#     micro_batch_size: null # accumulate gradients over pieces of this size
#     learning_rate: 1.0e-4
#     early_epochs: 5 # validated `early_validations` times each
#     early_validations: 4
#   search: {beam_size: 1, batch_size: 128}
#
# git: # docs/git-cxr.md
#   weights: microsoft/git-base-msrvtt-qa # null trains the GIT under `small` from scratch
#   text: {max_tokens: 192, context_tokens: 45, context_loss: true}
#   classifier_weight: 0.1
#   findings: none # or prompt
#   training:
#     epochs: 30
#     patience: 7
#     batch_size: 32
#     micro_batch_size: null
#     learning_rate: 5.0e-5
#     warmup_steps: 0
#     max_gradient_norm: null
#     selection: nlg # or nlg_without_meteor, or any metric
#   search: {beam_size: 1, batch_size: 128}
#
# best: # docs/beyond.md; our own recipe, so these values are no paper's
#   stage: 2
#   styles: 32
#   model: {width: 128, dropout: 0.3}
#   training: {epochs: 18, batch_size: 32, micro_batch_size: null, learning_rate: 4.0e-3}
#   writing: {drafts: 64, revisions: 8}
#   penalty: null
#   thresholds: {} # by finding
#
# vlm: # docs/vlm.md; for experiments with `model: vlm`
#   weights: HuggingFaceTB/SmolVLM-256M-Instruct # or any image-text-to-text checkpoint of transformers
#   views: 2
#   context: false
#   prior: false
#   image_size: null
#   precision: auto # or bf16, or fp32
#   lora: {rank: 16, alpha: null, dropout: 0, targets: null}
#   training: {epochs: 3, batch_size: 16, micro_batch_size: null, learning_rate: 2.0e-4} # 0 epochs: untuned
#   search: {beam_size: 1, batch_size: 32}
#
# scoring: # docs/scoring.md
#   metrics: [] # further ones for every table: cider, bertscore, radgraph, ...
#   bertscore: {model: FacebookAI/roberta-base, layer: null, rescale: false}
#   uncertain: negative # or positive
#   resamples: 2000
#
# report: {shareable: false, include: [], examples: 6} # docs/report.md
# review: {raters: [rater1, rater2], studies: 100, overlap: 0} # docs/review.md
