"""The simulator and the trainer. Importing this registers `turtleseek/Office-v0`, and loads nothing heavy."""

import gymnasium

gymnasium.register(
    "turtleseek/Office-v0",
    entry_point="sim_train.environment:OfficeEnv",
    vector_entry_point="sim_train.environment:OfficeVectorEnv",
)
