"""A run's state and one event to a verdict. No I/O; time is passed in."""
