"""Speed measured beside peers."""
