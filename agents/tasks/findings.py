"""What each knowledge base last reported, and how far the owner has been told of it."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from retinue.agents.history.database import Db
from retinue.ipc.wire import RetinueError

Kind = Literal["blocker", "deadline", "change"]
Stage = Literal["known", "pending", "told", "urged"]

# A model may leave a finding out once. If it is back within this time, it is not news again.
_REMEMBERED = timedelta(days=30)

FORMAT = """\
Reply with JSON only:
{"state": "one sentence", "findings": [{"id": "short-slug", "kind": "blocker" | "deadline" | \
"change", "text": "one sentence, with file:line", "due": "ISO 8601 date or time, or null", \
"priority": true if it bears on the owner's priorities}]}
List each active blocker, each unmet deadline however far off, and each material change. If there \
are none, the list is empty."""


class ReportedFinding(BaseModel):
    id: Annotated[str, Field(max_length=200)] = ""
    kind: Kind
    text: Annotated[str, Field(min_length=1, max_length=2000)]
    due: Annotated[str, Field(max_length=40)] | None = None
    priority: bool = False


class SurveyReply(BaseModel):
    state: Annotated[str, Field(max_length=2000)] = ""
    findings: Annotated[list[ReportedFinding], Field(max_length=100)]


@dataclass(frozen=True)
class Finding:
    rowid: int
    kb: str
    id: str
    kind: Kind
    text: str
    due: str | None
    priority: bool
    stage: Stage


def parse(answer: str) -> SurveyReply:
    """Find the JSON in an answer, around which models put prose and code fences."""
    for opening in list(re.finditer(r'\{\s*"', answer))[:20]:
        try:
            return SurveyReply.model_validate(
                json.JSONDecoder().raw_decode(answer, opening.start())[0]
            )
        except (ValueError, RecursionError):
            continue
    raise RetinueError("model", "Its sub-agent did not answer with findings. Try a higher tier.")


def last_survey(db: Db, kb: str) -> tuple[str, str]:
    """The fingerprint that the folder had, and the state that was reported."""
    row = db.execute("SELECT fingerprint, state FROM surveys WHERE kb = ?", (kb,)).fetchone()
    return (row["fingerprint"], row["state"]) if row else ("", "")


def setbacks(db: Db, kb: str, fingerprint: str) -> int:
    """How often tokens have been spent on just these files, with no report to show for it."""
    query = "SELECT count(*) FROM setbacks WHERE kb = ? AND fingerprint = ?"
    return int(db.execute(query, (kb, fingerprint)).fetchone()[0])


def note_setback(db: Db, kb: str, fingerprint: str) -> None:
    db.execute("DELETE FROM setbacks WHERE kb = ? AND fingerprint != ?", (kb, fingerprint))
    db.execute("INSERT INTO setbacks VALUES (?, ?)", (kb, fingerprint))


def store(db: Db, kb: str, fingerprint: str, report: SurveyReply, now: datetime) -> None:
    db.execute("REPLACE INTO surveys VALUES (?, ?, ?)", (kb, fingerprint, report.state))
    db.execute("DELETE FROM setbacks WHERE kb = ?", (kb,))
    db.execute("DELETE FROM findings WHERE gone < ?", ((now - _REMEMBERED).isoformat(),))
    db.execute("UPDATE findings SET gone = ? WHERE kb = ? AND gone IS NULL", (now.isoformat(), kb))
    for found in report.findings:
        values = {**dict(found), "id": found.id or found.text, "kb": kb}
        # The same thing with another date is news.
        same = db.execute(
            "UPDATE findings SET text = :text, priority = :priority, gone = NULL WHERE kb = :kb"
            " AND kind = :kind AND due IS :due AND (text = :text OR id = :id AND gone IS NOT NULL)",
            values,
        )
        if not same.rowcount:
            db.execute(
                "INSERT INTO findings"
                " VALUES (:kb, :id, :kind, :text, :due, :priority, 'known', NULL)",
                values,
            )


def active(db: Db, kb: str) -> list[Finding]:
    rows = db.execute(
        "SELECT rowid, kb, id, kind, text, due, priority, stage FROM findings"
        " WHERE kb = ? AND gone IS NULL ORDER BY rowid",
        (kb,),
    )
    return [Finding(**row) for row in rows]


def advance(db: Db, finding: Finding, stage: Stage) -> None:
    db.execute("UPDATE findings SET stage = ? WHERE rowid = ?", (stage, finding.rowid))
