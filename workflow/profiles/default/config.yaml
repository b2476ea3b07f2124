# A killed run resumes from its checkpoints, and jobs start in order of priority.
rerun-incomplete: true
scheduler: greedy
cores: all
