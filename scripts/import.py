"""Import other libraries' logs: `python scripts/import.py --help`."""

from rl.cli import main

if __name__ == "__main__":
    main("import")
