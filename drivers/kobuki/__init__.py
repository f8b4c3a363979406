"""The Kobuki base: its serial protocol and the link that carries it."""
