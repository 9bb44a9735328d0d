"""Chatting from a terminal or a script."""
