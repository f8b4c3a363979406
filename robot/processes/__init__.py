"""The daemon's processes and the channels between them."""
