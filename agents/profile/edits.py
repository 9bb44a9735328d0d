"""The ways in which a file's text is changed. Each is applied to the text as it is by then."""

from retinue.agents.base.merge import lines_of, rebase
from retinue.agents.profile.files import Edit
from retinue.ipc.wire import RetinueError


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def append(addition: str) -> Edit:
    if not addition.strip():
        raise RetinueError("invalid", "There is nothing to add. Give some text.")
    return lambda text: _ended(text) + _ended(addition)


def append_new(addition: str) -> Edit:
    """`append`, unless those very lines already stand in the file."""
    appended = append(addition)

    def bare(text: str) -> str:
        return "\n".join(["", *(line.strip().removeprefix("- ") for line in lines_of(text)), ""])

    return lambda text: text if bare(addition.strip()) in bare(text) else appended(text)


def replace(old: str, new: str) -> Edit:
    def edit(text: str) -> str:
        if not old or text.count(old) != 1:
            raise RetinueError(
                "invalid",
                f"`old` must occur exactly once, and occurs {text.count(old) if old else 0} times. "
                "Read it with memory_read, and quote it exactly.",
            )
        whole_line = not new and f"\n{old}\n" in f"\n{text}"
        return text.replace(f"{old}\n" if whole_line else old, new)

    return edit


def rewrite(new: str, seen: str | None) -> Edit:
    """An edit that replaces the whole text, but only for someone who has seen all of it."""

    def edit(text: str) -> str:
        if text.strip() and text != seen:
            raise RetinueError(
                "conflict",
                "The file holds text that you have not seen, so it was not rewritten. "
                "Read it with memory_read, then try again.",
            )
        return _ended(new)

    return edit


def revise(base: str, new: str) -> Edit:
    """An edit made on a copy of `base`, keeping what was changed in the meantime."""

    def edit(text: str) -> str:
        if (merged := rebase(base, new.replace("\r\n", "\n"), text)) is None:
            raise RetinueError(
                "conflict",
                "The same lines were changed while you were editing, so nothing was saved. "
                "Open the file again and repeat your edit.",
            )
        return merged

    return edit


def overwrite(new: str | None) -> Edit:
    return lambda _: new
