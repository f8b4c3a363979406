"""The daemon that runs on the robot."""
