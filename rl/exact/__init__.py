"""Exact answers on finite tasks."""
