"""The trainer's server: it takes in robots' episodes, shows them, and hands out policies."""
