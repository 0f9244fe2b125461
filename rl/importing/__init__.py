"""Other libraries' logs as runs. Their files are only read, and nothing in them is executed."""
