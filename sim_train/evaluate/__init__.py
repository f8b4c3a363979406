"""The benchmark: runner, baselines and report."""
