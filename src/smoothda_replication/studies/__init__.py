"""The four studies, and what runs them. Each folder holds a plan, experiments, figures and claims."""
