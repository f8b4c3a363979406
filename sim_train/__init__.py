"""The simulator and the trainer."""
