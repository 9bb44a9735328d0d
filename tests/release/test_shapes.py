"""The comparison with a release notices what would break a user, and nothing else."""

import argparse
from typing import Annotated, Literal

import pytest
from pydantic import Field, create_model

from tests.release.commands import command_line
from tests.release.shapes import bare
from tests.release.surface import broken_promises

FIELDS = {
    "name": (str, ...),
    "limit": (Annotated[int, Field(le=100)], 10),
    "tier": (Literal["cheap", "medium"] | None, None),
    "rows": (list[create_model("Row", id=(int, ...))], []),
}
ARGUMENTS = {"name": {"nargs": "?"}, "--limit": {"default": 10}, "--tier": {"choices": ["a", "b"]}}


def model(title="Old", **changed):
    fields = {name: field for name, field in (FIELDS | changed).items() if field}
    return {"pet/feed": bare(create_model(title, __doc__=title, **fields).model_json_schema())}


def command(changed):
    parser = argparse.ArgumentParser()
    for name, options in (ARGUMENTS | changed).items():
        if options is not None:
            parser.add_argument(name, **options)
    return dict(command_line(parser))


def problems(part, old, new):
    return "\n".join(broken_promises({part: old}, {part: new}))


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"limit": None}, "limit: is gone"),
        ({"limit": (int, 20)}, "limit: its default was 10, and is 20"),
        ({"limit": (str, 10)}, "limit: is no longer integer"),
        ({"limit": (Annotated[int, Field(le=99)], 10)}, "narrowed by maximum 99"),
        ({"limit": (int, ...)}, "limit: is newly required"),
        ({"owner": (str, ...)}, "owner: is newly required"),
        ({"name": (Literal["Miso"], ...)}, "name: is narrowed by enum"),
        ({"tier": (Literal["cheap"] | None, None)}, "tier: its enum lost ['medium']"),
        ({"tier": (Literal["cheap", "medium"], None)}, "tier: is no longer null"),
        ({"rows": (list[create_model("Row", key=(int, 0))], [])}, "rows[items] id: is gone"),
    ],
)
def test_a_parameter_may_not_go_change_or_narrow(changed, said):
    assert said in problems("parameters", model(), model(**changed))


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"name": None}, "name: is gone"),
        ({"name": (str | None, ...)}, "name: may now be null"),
        ({"name": (str, "")}, "name: may now be missing"),
    ],
)
def test_a_result_may_not_promise_less(changed, said):
    assert said in problems("results", model(), model(**changed))


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"--limit": None}, "--limit: is gone"),
        ({"--limit": {"default": 20}}, "its default was 10"),
        ({"--limit": {"default": 10, "nargs": 2}}, "its arity was 1"),
        ({"--limit": {"default": 10, "type": int}}, "narrowed by accepts"),
        ({"--tier": {"choices": ["a"]}}, "its enum lost ['b']"),
        ({"name": {}}, "#1: is newly required"),
    ],
)
def test_an_argument_may_not_go_change_or_narrow(changed, said):
    assert said in problems("commands", command({}), command(changed))


def test_a_method_may_not_go():
    assert problems("parameters", model(), {}) == "parameters pet/feed: is gone"


def test_additions_and_new_wording_pass():
    tier = (Literal["cheap", "medium", "dear"] | None, None)
    wider = model("New", tier=tier, limit=(float, 10), name=(str | None, None), more=(int, 0))
    assert not problems("parameters", model(), wider | {"pet/walk": {}})
    assert not problems("results", model(), model("New", tier=tier, more=(int, ...)))
    more = {"--tier": {"choices": ["a", "b", "c"]}, "--more": {}, "second": {"nargs": "?"}}
    assert not problems("commands", command({}), command(more))
