"""Play a trained agent: `python scripts/watch.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("watch")
