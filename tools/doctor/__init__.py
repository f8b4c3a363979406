"""Checks a robot and its computer, and says how to fix what is wrong."""
