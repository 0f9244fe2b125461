"""Tasks. A task knows nothing of agents, of Hydra or of files."""
