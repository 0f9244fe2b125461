"""Turn stored runs into a report: `python scripts/analyze.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("analyze")
