"""Picks each arm's settings on seeds of their own, from a grid or by a search."""
