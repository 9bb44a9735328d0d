"""The command line and the slash commands, as shapes."""

import argparse
from itertools import combinations

from retinue.ipc import slash
from retinue.ipc.bridges.telegram.commands import menu
from tests.release.shapes import record

COMMON = {"-h", "--help", "-a", "--agent", "--json", "--yes"}
SAMPLES = ("", "word", "0", "1", "65535", "1000000")  # a type is known by what it lets through


def command_line(parser, words=("retinue",)):
    """Each command's name and shape. Positionals go by number, since nobody types their names."""
    verbs, names, fields, required = {}, {}, {}, []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            verbs = action.choices
            required += ["VERB"] * action.required
            continue
        position = f"#{sum(name.startswith('#') for name in fields) + 1}"
        names[action] = action.option_strings or [position]
        fields |= dict.fromkeys(names[action], _argument(action))
        if action.required and action.nargs != "*":
            required += names[action]
    facts = {"exclusive": [], "one_of": []}
    for group in parser._mutually_exclusive_groups:
        members = sorted(names[action][-1] for action in group._group_actions)
        facts["exclusive"] += map(list, combinations(members, 2))
        facts["one_of"] += [members] * group.required
    for verb, inner in verbs.items():
        if (run := parser.get_default("run")) and run is inner.get_default("run"):
            facts.setdefault("default", verb)
    if len(words) > 1 and fields.keys() >= COMMON:  # described once, at the root
        fields = {name: fields[name] for name in fields if name not in COMMON} | {"COMMON": {}}
    yield " ".join(words), record(fields, required, **facts)
    for verb, inner in verbs.items():
        yield from command_line(inner, (*words, verb))


def _argument(action):
    shape = {}
    if action.option_strings:
        repeats = isinstance(action, argparse._AppendAction)
        shape["arity"] = "repeated" if repeats else 1 if action.nargs is None else action.nargs
    elif action.nargs not in ("*", "+"):
        shape["maxItems"] = action.nargs if isinstance(action.nargs, int) else 1
    if len(action.option_strings) > 1:
        shape["aliases"] = list(action.option_strings)
    if action.default != argparse.SUPPRESS and not action.required:
        shape["default"] = action.default
    if action.choices:
        shape["enum"] = list(action.choices)
    if action.type:
        shape["accepts"] = [sample for sample in SAMPLES if _accepts(action.type, sample)]
    return shape


def _accepts(convert, text):
    try:
        convert(text)
    except (argparse.ArgumentTypeError, ValueError):
        return False
    return True


def slash_commands():
    for name, _ in menu():  # Telegram's has every chat's commands, and its own
        usage = slash.COMMANDS[name].usage if name in slash.COMMANDS else ""
        needed = usage and not usage.startswith("[")
        yield f"/{name}", record({"argument": {}} if usage else {}, ["argument"] if needed else [])
