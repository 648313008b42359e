# snakemake --profile profiles/slurm results/tables/table4.csv
# Fill in your account and partition below. docs/cluster.md explains the rest.
executor: slurm
jobs: 64
local-cores: 2
# A time limit or a lost node is a failure like any other: the retry resumes from the last checkpoint.
retries: 3
keep-going: true
latency-wait: 60
# sacct hangs on clusters that keep no accounts; squeue works on all.
slurm-status-command: squeue

# Memory is in MB and time in minutes. Both grow with a job's input files, and again at each retry.
default-resources:
  # slurm_account: my_account
  # slurm_partition: my_partition
  mem_mb: 4000 * attempt
  runtime: 120 * attempt

# Add slurm_partition to the rules with `gpu` if your GPUs have a partition of their own.
set-resources:
  crop_pixels:
    runtime: int(20 + input.size_mb / 200) * attempt
  tune_encoder: &long_training
    gpu: 1
    mem_mb: int(min(8000 + input.size_mb, 32000)) * attempt
    runtime: int(min((120 + input.size_mb / 4) * attempt, 1440))
  train_git: *long_training
  train_lstm: &lstm_training
    gpu: 1
    mem_mb: int(min(4000 + input.size_mb, 32000)) * attempt
    runtime: int(min((60 + input.size_mb / 2) * attempt, 1440))
  train_best: *lstm_training
  embed_images: &one_pass
    gpu: 1
    mem_mb: 6000 * attempt
    runtime: int(min((30 + input.size_mb / 200) * attempt, 1440))
  embed_regions: *one_pass
  embed_grids: *one_pass
  score_d4: *one_pass
  score_d4_git: *one_pass
  generate_lstm: *one_pass
  generate_git: *one_pass
  generate_best: &searching
    gpu: 1
    mem_mb: 6000 * attempt
    runtime: 180 * attempt
  apply_export: *searching
  draw_attention: *one_pass
  fit_head:
    mem_mb: int(3000 + 3 * input.size_mb) * attempt
  fit_findings: &reader
    mem_mb: int(4000 + input.size_mb) * attempt
    runtime: int(min((60 + input.size_mb / 10) * attempt, 1440))
  fit_styles: *reader
  label_studies: &labelling
    gpu: 1
    mem_mb: 6000 * attempt
    runtime: int(30 + input.size_mb) * attempt
  label_references: *labelling
  label_predictions: *labelling

# These take eight cores on a machine without a GPU. Two keep a GPU fed, and fit any node.
set-threads:
  tune_encoder: 2
  embed_images: 2
  embed_regions: 2
  embed_grids: 2
