"""Other protocols, each served by an ordinary client of the socket."""
