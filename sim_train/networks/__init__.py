"""The DRQN in PyTorch, and its export to int8 TFLite."""
