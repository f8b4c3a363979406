"""The experiments of the two papers that this project starts from."""
