"""The evaluator `python`, which runs a user's own code in a sandbox."""
