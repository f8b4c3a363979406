"""The Unity project, the stand-in player, and what builds each."""
