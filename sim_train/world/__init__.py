"""Offices: what a scene holds and how one is generated."""
