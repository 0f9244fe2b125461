"""From stored runs to tables, statistics, figures and a report."""
