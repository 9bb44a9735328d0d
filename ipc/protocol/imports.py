"""Agents from other products."""
