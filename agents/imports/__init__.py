"""Agents from the homes of other products.

`products` says where each keeps what. Readers take that from a `SourceHome` into a `Draft` for each
profile, and `importer` makes the drafts into agents. What no reader takes is reported.
"""
