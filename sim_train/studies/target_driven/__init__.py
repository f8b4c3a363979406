"""Target-driven navigation with memory: a siamese actor-critic in grid-world scenes, trained by A3C."""
