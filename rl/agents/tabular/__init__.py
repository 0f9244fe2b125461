"""Tabular agents, one textbook box to a file."""
