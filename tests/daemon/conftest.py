import os

import pytest

from tests.daemon.world import World


@pytest.fixture
def world(tmp_path, api, monkeypatch):
    for name in os.environ:
        if name.startswith(("RETINUE_", "ANTHROPIC_", "TELEGRAM_")):
            monkeypatch.delenv(name)
    (tmp_path / "secrets.env").write_text(
        f"ANTHROPIC_API_KEY=dummy\nANTHROPIC_BASE_URL={api.url}\n"
    )
    return World(tmp_path)
