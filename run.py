"""Train one run or a sweep: `python run.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("run")
