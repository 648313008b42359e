"""What a project's own Snakefile imports."""
