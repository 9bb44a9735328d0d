"""The five file tools, working on the current directory."""

import os
from collections.abc import Callable, Sequence

from retinue.agents.core.messages import Image, Pictured
from retinue.agents.worker import disk, editing, formats, mailbox, pipe
from retinue.agents.worker.formats import Extracted
from retinue.agents.worker.found import Found, Hit, fitting, summary, told
from retinue.agents.worker.reader import Impatient, Reader
from retinue.ipc.text import Document, decode
from retinue.ipc.wire import Json, RetinueError, filetypes

PAGE_CHARS = 16_000
SMALL_PAGE_CHARS = 1_500
MAX_IMAGES, MAX_IMAGE_CHARS = 20, 10 * 1024 * 1024  # for one run
EXCERPT_LINES = 40  # on either side
EXCERPT_LINE_CHARS = 4000
HITS = 20


class Files:
    def __init__(
        self,
        record: editing.Record,
        *,
        write: bool,
        knowledge_base: bool,
        scripts: Sequence[str] = (),
        small: bool = False,
        indexed: bool = False,
        limits: tuple[float, int] = (120, 2**31),
    ) -> None:
        """`indexed` has the daemon search for it. `limits` are the run's seconds and bytes."""
        self._indexed = indexed
        self._reader = Reader(*limits)
        self._documents: dict[str, tuple[bytes, Extracted]] = {}  # the last one that was read
        self._record = record
        self._write = write
        self._knowledge_base = knowledge_base
        self._scripts = scripts
        self._page = SMALL_PAGE_CHARS if small else PAGE_CHARS
        self._image_sizes: list[int] = []
        self.opened: list[str] = []  # read or written
        self.glimpsed: list[str] = []  # quoted in a search result

    def run(self, name: str, given: Json) -> str | Pictured:
        """Run a tool, whose input the daemon has checked."""
        tools: dict[str, Callable[..., str | Pictured]] = {
            "file_read": self._read,
            "file_list": self._list,
            "file_search": self._search,
            "file_write": self._overwrite,
            "file_edit": self._edit,
        }
        if "\0" in (path := given.get("path") or ".") or len(path) > 4096:
            raise RetinueError(
                "invalid", "That is not a file's path. file_list shows what there is."
            )
        try:
            disk.refuse_credentials(path := disk.as_saved(path))
            return tools[name](**given | {"path": path})
        except OSError as error:
            raise disk.explain(error, path) from error

    def excerpt(self, path: str, line: int) -> Json:
        """The lines around one, for the owner to read."""
        try:
            disk.refuse_credentials(path := disk.as_saved(path))
            lines = self.extract(path).text.removesuffix("\n").split("\n")
        except OSError as error:
            raise disk.explain(error, path) from error
        if line > len(lines):
            raise RetinueError("invalid", f"{path} now ends at line {len(lines)}.")
        first = max(line - EXCERPT_LINES, 1)
        shown = [
            each[:EXCERPT_LINE_CHARS] + "…" * (len(each) > EXCERPT_LINE_CHARS)
            for each in lines[first - 1 : line + EXCERPT_LINES]
        ]
        return {"first": first, "lines": shown, "total": len(lines)}

    def close(self) -> None:
        self._reader.close()

    def extract(self, path: str) -> Extracted:
        """A file's text, as `file_read` numbers its lines."""
        data = self._reader.load(path)
        if (kept := self._documents.get(path)) and kept[0] == data:
            return kept[1]
        # An edit has to quote the markup, so it is hidden only where there can be none.
        markup, patience = self._write or not self._knowledge_base, self._reader.seconds / 2
        try:
            self._documents = {path: (data, self._reader.extract(path, data, markup, patience))}
        except Impatient:
            advice = f"{path} takes over {patience:g} s to read, half of limits.run_seconds."
            raise RetinueError("timeout", advice) from None
        return self._documents[path][1]

    def _follow(self, link: str, line: int, column: int) -> str | Pictured:
        from retinue.agents.worker import vault

        if not (parts := vault.LINK.fullmatch(link)):
            raise RetinueError("invalid", f"{link} is not a link. Write it as [[Note#Heading]].")
        origin = self.opened[-1] if self.opened else ""
        paths = vault.targets(parts[1], _files_at("."), origin) if parts[1] else self.opened[-1:]
        if not paths:
            advice = f"No note has the name or alias in {link}. It may not be written yet."
            raise RetinueError("not_found", advice)
        said = f"{link} is {paths[0]}"
        if len(paths) > 1:
            said += f"; it may also be {', '.join(paths[1:5])}"
        if parts[2] and line <= 1:
            line = vault.line_of(parts[2], self.extract(paths[0]).text) or 0
            said += "" if line else ", which has no such heading"
        page = self._read(paths[0], line, column)
        return f"[{said}]\n{page}" if isinstance(page, str) else page

    def _read(self, path: str, line: int = 1, column: int = 1) -> str | Pictured:
        if path.startswith(("[[", "![[")) and not os.path.lexists(path):
            return self._follow(path, line, column)
        if media_type := filetypes.image_type(data := self._reader.load(path)):
            return self._show(path, media_type, data)
        found = self.extract(path)
        self.opened.append(disk.resolve(path))
        page = self._page_of(path, found.text, line, column)
        gaps = summary(found.gaps, self._page // 8)
        return f"{page}\n[Not all of this file was read: {gaps}.]" if gaps else page

    def _show(self, path: str, media_type: str, data: bytes) -> Pictured:
        if len(data) > filetypes.MAX_IMAGE_BYTES:
            raise RetinueError("too_large", f"An image may be 3.75 MiB, and {path} is more.")
        image = Image(media_type, pipe.pack(data) or "")
        sizes = [*self._image_sizes, len(image.data)]
        if len(sizes) > MAX_IMAGES or sum(sizes) > MAX_IMAGE_CHARS:
            raise RetinueError(
                "too_large", f"{path} is not shown: there is room for no more images."
            )
        self._image_sizes = sizes
        self.opened.append(disk.resolve(path))
        return Pictured(f"{path} is an image, which follows.", image)

    def _page_of(self, path: str, text: str, line: int, column: int) -> str:
        if not text:
            return f"{path} is empty."
        lines = text.removesuffix("\n").split("\n")
        if line > len(lines):
            raise RetinueError("invalid", f"{path} ends at line {len(lines)}.")
        page: list[str] = []
        room, skip = self._page, max(column - 1, 0)
        for number in range(max(line, 1), len(lines) + 1):
            rest = lines[number - 1][skip:]
            if len(rest) > room and page:
                return "\n".join([*page, f"[{len(lines)} lines in all; go on with line={number}]"])
            if len(rest) > room:
                more = f"[line cut; go on with line={number}, column={skip + room + 1}]"
                return f"{number}: {rest[:room]}\n{more}"
            page.append(f"{number}: {rest}")
            room, skip = room - len(page[-1]) - 1, 0
        return "\n".join(page)

    def _list(self, path: str, skip: int = 0) -> str:
        paths = _files_at(path)
        shown = fitting(paths[skip:], self._page // 2)
        if (end := skip + len(shown)) < len(paths):
            shown.append(f"[{len(paths)} files in all; go on with skip={end}, or name a subfolder]")
        return "\n".join(shown) or "No files."

    def _search(self, query: str, path: str) -> str:
        found = self._ask_index(query, path) if self._indexed else None
        if found is None:
            from retinue.agents.worker.search import Search

            search = Search(self._reader, query, markup=not self._knowledge_base)
            found = search.run(_files_at(path), HITS)
        text, shown = told(found, max(self._page // 2, SMALL_PAGE_CHARS))
        self.glimpsed += [hit.path for hit in shown if hit.text]
        return text

    def _ask_index(self, query: str, path: str) -> Found | None:
        """None for a place that the index leaves out, as it does an ignored folder."""
        reply = pipe.call("index/search", {"query": query, "under": disk.resolve(path)})
        found = Found(**reply | {"hits": [Hit(**hit) for hit in reply["hits"]]})
        return found if found.searched or found.skipped else None

    def _overwrite(self, path: str, content: str) -> str:
        return self._change(path, lambda _: content, create=True)

    def _edit(self, path: str, old: str, new: str) -> str:
        old = old.replace("\r\n", "\n")

        def edited(text: str) -> str:
            start = text.find(old)
            if not old or start < 0:
                advice = f"`old` is not in {path}. Copy it exactly, without line numbers."
                whole = f" The file reads:\n{text}" * (0 < len(text) <= SMALL_PAGE_CHARS)
                raise RetinueError("invalid", advice + whole)
            if start != text.rfind(old):
                advice = f"`old` is in {path} more than once. Include the text around it."
                raise RetinueError("invalid", advice)
            return text.replace(old, new)

        return self._change(path, edited, create=False)

    def _change(self, path: str, revise: Callable[[str], str], create: bool) -> str:
        editing.refuse_code_paths(path, self._knowledge_base, self._scripts)
        if not formats.is_text(path):
            raise RetinueError("invalid", f"{path} is not a text file, so it cannot be written.")
        before = editing.content_of(path) if create else disk.read(path, editing.MAX_WRITE)
        document = decode(before, path) if before else Document()
        text = revise(document.text)
        after = document.encode(text) if before else text.encode()
        if after == before:
            return f"{path} already holds that."
        editing.replace(path, before, after, self._record)
        self.opened.append(disk.resolve(path))
        try:
            text.encode(document.encoding)
        except UnicodeEncodeError as error:
            return (
                f"Changed {path}, and converted it to UTF-8: its encoding, {document.encoding}, "
                f"has no {text[error.start]!r}. Say so in your answer."
            )
        loss = _loss(document.text, text) if create else ""
        return f"{'Created' if before is None else 'Changed'} {path}.{loss}"


def _loss(before: str, after: str) -> str:
    """A model that meant to add to a file may have replaced it."""
    lines = set(filter(str.strip, before.splitlines()))
    gone = len(lines - set(after.splitlines()))
    return f" {gone:,} of the {len(lines):,} lines that it held are gone." if gone else ""


def _files_at(path: str) -> list[str]:
    from retinue.agents.worker.walk import walk

    if mailbox.is_mailbox(path):
        return [*mailbox.in_parts([os.path.relpath(path)])]
    if os.path.isfile(path):
        disk.read(path)  # so that a refusal is reported, not counted among the unread
        return [os.path.relpath(path)]
    return [*mailbox.in_parts(walk(path))]
