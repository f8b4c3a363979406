"""Renderers, which fill a batch of frames with clean colour and depth."""
