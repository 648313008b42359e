# Read on every run, and it beats --profile on shared keys: keep it small.
scheduler: greedy
# Progress and failures, in place of an account of every job.
logger: cxr
rerun-incomplete: true
# Compare inputs by content up to this size, so that a newer file time alone reruns nothing.
max-checksum-file-size: 2000000000
