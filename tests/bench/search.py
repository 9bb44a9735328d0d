"""Searching a long history, beside a plain FTS5 table of the same messages."""

import random
import sqlite3
from contextlib import closing
from itertools import accumulate, cycle, product

from tests.bench.figures import side_by_side

SESSIONS, MESSAGES_EACH = 1000, 100
VOCABULARY = 30_000
HITS = 10
# A question's common words are stop words, which Retinue drops and a bare query would not.
COMMON = 100


def long_history(home):
    chance = random.Random(0)
    syllables = map("".join, product("bdfgklmnprtvz", "aiou"))
    words = chance.sample(list(map("".join, product(syllables, repeat=3))), VOCABULARY)
    zipf = [1 / rank for rank in range(1, VOCABULARY + 1)]
    queries = [chance.choices(words[COMMON:], zipf[COMMON:], k=3) for _ in range(100)]
    ours, theirs = cycle(queries), cycle(queries)
    weights = list(accumulate(zipf))
    daemon = home.connect()

    def message():
        return " ".join(chance.choices(words, cum_weights=weights, k=chance.randint(5, 45)))

    def search():
        assert len(daemon.call("memory/search", query=" ".join(next(ours)))["hits"]) == HITS

    def bare_search():
        query = "SELECT text FROM bare WHERE bare MATCH ? ORDER BY bm25(bare) LIMIT ?"
        assert len(bare.execute(query, (" OR ".join(next(theirs)), HITS)).fetchall()) == HITS

    with closing(sqlite3.connect(home.user / "bare.db")) as bare:
        bare.execute("CREATE VIRTUAL TABLE bare USING fts5 (text)")
        for _ in range(SESSIONS):
            texts = [message() for _ in range(MESSAGES_EACH)]
            roles = cycle(("user", "assistant"))
            said = [{"role": next(roles), "text": text} for text in texts]
            daemon.call("session/import", messages=said)
            bare.executemany("INSERT INTO bare VALUES (?)", zip(texts))
        bare.commit()
        return side_by_side(search, bare_search, rounds=2 * len(queries))
