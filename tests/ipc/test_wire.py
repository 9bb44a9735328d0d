import json
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.ipc import wire
from retinue.ipc.wire import Framer, RetinueError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
splits = st.lists(st.integers(0, 400), max_size=12)


def framed(data, cuts, limit=wire.MAX_LINE):
    framer, edges = Framer(limit), [0, *sorted(cuts), None]
    pieces = [data[start:end] for start, end in pairwise(edges)]
    lines = [line for piece in pieces for line in framer.feed(piece)]
    return [line if isinstance(line, bytes) else line.kind for line in lines]


@seeded
@given(st.lists(values, max_size=4), splits)
@example(["a\u2028b\u2029c\x85d\re\nf 👩‍🔬"], list(range(90)))
def test_messages_survive_any_split(results, cuts):
    messages = [wire.success(id, result) for id, result in enumerate(results)]
    lines = framed(b"".join(map(wire.encode, messages)), cuts)
    assert list(map(wire.decode, lines)) == messages


@seeded
@given(st.lists(st.integers(1, 40), max_size=10), splits)
@example([20, 21, 20], [20, 21, 42])
def test_each_long_line_is_refused_once_and_spares_its_neighbours(lengths, cuts):
    lines = [b"x" * length for length in lengths]
    expected = [line if len(line) <= 20 else "too_large" for line in lines]
    assert framed(b"".join(line + b"\n" for line in lines), cuts, limit=20) == expected


@seeded
@given(st.binary() | values.map(lambda value: json.dumps(value).encode()))
@example(b"[" * 100_000)
@example(b"9" * 5000)
@example(b'{"id": 1e999}')
@example(b'{"id": "\\ud800", "jsonrpc": "2.0", "method": 1}')
def test_any_bytes_that_are_no_request_get_a_standard_error_in_valid_json(line):
    message = None
    with pytest.raises(RetinueError) as refusal:
        wire.parse_call(message := wire.decode(line))
    answer = wire.decode(wire.encode(wire.failure(wire.id_of(message), refusal.value)))
    assert answer["error"]["code"] in (wire.PARSE_ERROR, wire.INVALID_REQUEST)


def test_lone_surrogates_are_replaced_and_pairs_are_kept():
    assert wire.decode(b'{"\\udc00": ["\\uD800", "\\ud83d\\ude00"]}') == {
        "\ufffd": ["\ufffd", "😀"]
    }
    assert wire.decode(wire.encode({"text": "\ud800"})) == {"text": "\ufffd"}
