"""The built-in agent. It is a client of the daemon, whose guards judge each of its calls."""
