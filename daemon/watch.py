"""Noticing edits to the settings.

Settings are also read again whenever they are used, so nothing depends on a watch. It is here so
that a bad edit is reported at once, and a good one is known before a bad one follows it.
"""

import logging

import watchfiles

from retinue.agents.profile.home import Home

log = logging.getLogger(__name__)


def reload(home: Home) -> None:
    home.settings.load()
    if problem := home.settings.problem:
        log.warning("%s", problem)
    else:
        log.info("reloaded the settings")


async def settings(home: Home) -> None:
    try:
        async for _ in watchfiles.awatch(
            home.path,
            watch_filter=lambda _, path: path == str(home.settings.file),
            recursive=False,
            step=250,
            rust_timeout=0,
        ):
            reload(home)
    except (OSError, RuntimeError) as error:
        log.warning("cannot watch the settings (%s); edits still apply at their next use", error)
