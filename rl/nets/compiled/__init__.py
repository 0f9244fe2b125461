"""The compiled backend: a network as a table of layers over one flat vector."""
