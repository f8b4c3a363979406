"""The client of the Unity player in sim_train/unity."""
