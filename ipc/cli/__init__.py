"""The `retinue` command. It is thin, and imports only what the command at hand needs."""
