"""Score stored agents again: `python scripts/eval.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("eval")
