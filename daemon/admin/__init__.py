"""Commands that need the daemon's code, but must work when no daemon runs."""
