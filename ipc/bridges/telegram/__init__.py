"""The Telegram bridge: a process that the daemon supervises, and a client of its socket."""
