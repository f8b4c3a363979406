"""An emulated TurtleBot 2 that the daemon cannot tell from hardware."""
