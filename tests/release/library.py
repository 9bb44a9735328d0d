"""What `retinue.agents` and `retinue.ipc` export, as shapes. docs/library.md says what counts."""

import dataclasses
import inspect
from operator import attrgetter
from typing import get_args, get_type_hints

from pydantic import TypeAdapter

from retinue import agents, ipc
from tests.release.shapes import bare, record

CALLS = {
    agents: "Agent Agent.__aenter__ Agent.__aexit__ Agent.send Agent.stream Attachment "
    "RetinueError open_profile",
    ipc: "Client Client.__enter__ Client.__exit__ Client.call Client.cancel Client.close "
    "Client.connect Client.poll AsyncClient AsyncClient.__aenter__ AsyncClient.__aexit__ "
    "AsyncClient.call AsyncClient.close RetinueError",
}
CHANGE = ("id", "status", "path", "folder", "at", "origin", "session", "comment")


def calls():
    for package, names in CALLS.items():
        for name in names.split():
            try:
                function = attrgetter(name)(package)
            except AttributeError:
                continue  # the comparison reports it
            yield f"{package.__name__}.{name}()", _signature(function)


def values():
    for package in CALLS:
        for name in package.__all__:
            exported = getattr(package, name)
            is_data = dataclasses.is_dataclass(exported) and name != "Profile"
            yield f"{package.__name__}.{name}", _fields(exported) if is_data else {}
    approver = get_args(get_type_hints(agents.Agent.__init__)["approve"])[0]
    yield "the request that `approve` gets", _fields(get_args(approver)[0][0])
    for instance, attribute in (
        (ipc.RetinueError("busy", "Wait."), "kind"),
        (ipc.Client(start=False), "warnings"),
        (ipc.AsyncClient(start=False), "warnings"),
    ):
        if hasattr(instance, attribute):
            yield f"{type(instance).__name__}.{attribute}", {}


def _fields(cls):
    shape = bare(TypeAdapter(cls).json_schema())
    for position, name in enumerate(cls.__match_args__):
        shape["properties"][name]["position"] = position
    if cls is agents.Answer:  # a change is promised as far as the protocol shows it
        changes = shape["properties"]["changes"]
        fields = {k: v for k, v in changes["items"]["properties"].items() if k in CHANGE}
        changes["items"] = record(fields)
    return _always_there(shape)


def _always_there(shape):
    """An attribute can be read whether or not its constructor has a default for it."""
    if fields := shape.get("properties"):
        shape["properties"] = {name: _always_there(field) for name, field in fields.items()}
    return {key: value for key, value in shape.items() if key != "required"}


def _signature(function):
    fields, required = {}, []
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    if function.__name__.endswith("exit__"):  # Python alone calls these
        parameters = []
    for position, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            unpacked = get_args(get_type_hints(function).get(parameter.name))
            names = unpacked[0].__annotations__ if unpacked else ["**"]
            fields |= {name: {} for name in names}
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            name = f"#{position}" if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
            fields[name] = (
                {} if parameter.kind is parameter.KEYWORD_ONLY else {"position": position}
            )
            if parameter.default is parameter.empty:
                required.append(name)
            else:
                fields[name]["default"] = repr(parameter.default)
    return record(fields, required, call=_manner(function))


def _manner(function):
    if inspect.iscoroutinefunction(function):
        return "await"
    if inspect.isasyncgenfunction(function):
        return "async for"
    return "async with" if inspect.isasyncgenfunction(inspect.unwrap(function)) else "plain"
