"""Before a sweep: trying each task, fitting defaults to it, and naming each arm."""
