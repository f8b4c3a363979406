"""Training: one rollout, two update rules."""
