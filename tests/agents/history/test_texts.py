"""The shared texts, in memory."""

import random
import sqlite3
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.agents.history import texts
from retinue.agents.history.migrations import migrate


def new_database():
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    migrate(db, "memory")
    return db


def rows(db):
    return [
        tuple(row)
        for row in db.execute(
            "SELECT id, uses FROM texts LEFT JOIN text_uses USING (id)"
            " UNION SELECT * FROM text_uses"
        )
    ]


def stored_bytes(db):
    return db.execute("SELECT total(length(coalesce(data, parts)) + 40) FROM texts").fetchone()[0]


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.randoms(use_true_random=True),
    st.sampled_from([1, 30, 2000]),
    st.sampled_from([b"\n", b"\r\n", b""]),
)
def test_each_version_reads_back_whichever_others_go_and_the_last_leaves_nothing(
    chance, count, end
):
    db, kept = new_database(), []
    lines = [chance.choice([b"same", chance.randbytes(30)]) * 2 + end for _ in range(count)]
    for _ in range(8):
        at = chance.randrange(len(lines))
        lines[at : at + chance.randrange(2)] = [chance.randbytes(20) + end] * chance.randint(1, 3)
        kept += [(texts.keep(db, data := b"".join(lines), chance.random() < 0.8), data)]
    chance.shuffle(kept)
    while kept:
        assert [texts.read(db, id) for id, _ in kept] == [data for _, data in kept]
        before = rows(db)
        texts.recount(db, Counter(id for id, _ in kept))
        assert rows(db) == before
        texts.drop(db, [kept.pop()[0]])
    assert rows(db) == []


@pytest.mark.parametrize("count", [250, 25_000])
def test_an_edit_costs_about_the_same_however_long_the_file(count):
    db, chance = new_database(), random.Random(1)
    lines = [chance.randbytes(30).hex().encode() + b"\n" for _ in range(count)]
    texts.keep_bytes(db, b"".join(lines))
    before = stored_bytes(db)
    for _ in range(5):
        lines.insert(chance.randrange(count), b"A new line\n")
        texts.keep_bytes(db, b"".join(lines))
    assert (stored_bytes(db) - before) / 5 < 2000


def test_a_text_that_lacks_a_piece_is_never_given_in_part():
    db = new_database()
    id = texts.keep_bytes(db, b"".join(b"line %d\n" % number for number in range(1000)))
    db.execute("DELETE FROM texts WHERE id = 2")
    with pytest.raises(texts.Missing, match="agent repair"):
        texts.read(db, id)
