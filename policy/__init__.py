"""All that the robot and the trainer must agree on. Imports nothing else of turtleseek."""
