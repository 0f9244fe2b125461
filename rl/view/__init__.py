"""Showing an agent at work: in a terminal, in a window or as a GIF."""
