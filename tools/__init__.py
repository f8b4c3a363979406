"""The command line, the emulated robot and the benchmarks."""
