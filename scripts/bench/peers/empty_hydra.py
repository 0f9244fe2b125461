"""A stock Hydra job that does nothing."""

import argparse

import hydra

# Hydra 1.3 fails the check of help strings that came with Python 3.14.
vars(argparse)["ArgumentParser"]._check_help = lambda *_: None
hydra.main(version_base=None)(lambda config: None)()
