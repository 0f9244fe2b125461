"""What a run is made of: source files, data files, libraries and the user's script."""
