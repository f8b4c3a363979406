"""Fine-tuning: the robot's recordings shape the simulator and are replayed, and a gate judges the result."""
