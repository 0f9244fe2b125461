"""Runs on disk. docs/run-format.md describes the files."""
