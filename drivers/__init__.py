"""Speaks to the hardware. Imports nothing else of turtleseek."""
