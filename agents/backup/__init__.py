"""One agent as a gzipped tar: `MANIFEST`, then its folder's contents under `agent/`."""

MANIFEST = "retinue.json"
FORMAT = 1
ROOT = "agent"
DATABASE = "sessions/history.db"
