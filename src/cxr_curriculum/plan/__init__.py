"""From the settings to jobs, without torch and without running anything.

experiments.py resolves each experiment's keys. For one dataset, `plan_of` then lists the jobs as recipes, in three
steps that build on each other: sources.py (what is read), trainings.py (the runs) and systems.py (the test reports).
tables.py and scores.py say which systems are compared. The other files serve one stage's rules each.
"""
