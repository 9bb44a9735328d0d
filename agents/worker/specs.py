"""What a model is told of the tools that run in the sandbox. Every word costs each prompt."""

from retinue.agents.core.messages import ToolSpec
from retinue.ipc.wire import Json

_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}


def _spec(name: str, description: str, required: list[str], **properties: Json) -> ToolSpec:
    schema = {"type": "object", "properties": properties, "required": required}
    return ToolSpec(name, description, schema)


FILE_READ = _spec(
    "file_read",
    "Read a text, PDF or DOCX file, from `line` on.",
    ["path"],
    path=_TEXT,
    line=_NUMBER,
    column=_NUMBER,
)
FILE_LIST = _spec("file_list", "List a folder's files.", [], path=_TEXT, skip=_NUMBER)
FILE_SEARCH = _spec(
    "file_search", "Search files for plain words, best first.", ["query"], query=_TEXT, path=_TEXT
)
FILE_WRITE = _spec(
    "file_write", "Create or replace a text file.", ["path", "content"], path=_TEXT, content=_TEXT
)
FILE_EDIT = _spec(
    "file_edit",
    "Replace `old`, which must occur once in the file, with `new`.",
    ["path", "old", "new"],
    path=_TEXT,
    old=_TEXT,
    new=_TEXT,
)
SHELL = _spec("shell", "Run a shell command in the folder.", ["command"], command=_TEXT)

READING = (FILE_READ, FILE_LIST, FILE_SEARCH)
WRITING = (FILE_WRITE, FILE_EDIT)
