"""Sends recordings to the paired hub, and fetches its policies. The daemon uses `runner` and `ledger`."""
