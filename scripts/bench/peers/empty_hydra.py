"""A stock Hydra job that does nothing."""

import hydra

hydra.main(version_base=None)(lambda config: None)()
