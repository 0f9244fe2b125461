"""From stored runs to numbers: scores, statistics and claims."""
