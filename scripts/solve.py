"""Print a finite task's exact values: `python scripts/solve.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("solve")
