"""The dashboard: pages made on the server, from what the socket answers."""
