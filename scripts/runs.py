"""List, inspect and remove stored runs: `python scripts/runs.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("runs")
