"""A controlled experiment on a robot: its plan and rows, its conduct, and its summary."""
