"""Lists what programs and stored files rely on, one name to a line."""

import asyncio
import inspect
from pathlib import Path
from typing import get_args

import click
import mcp
import msgspec

import layered
from layered.cli.main import main
from layered.cluster import messages
from layered.contracts.discussion import Message
from layered.contracts.templates import shipped_folder
from layered.contracts.wire import Answer
from layered.settings.schema import Settings
from layered.state.lines import AnyLine
from layered.tactical.assignment import Assignment
from layered.web import openapi


def released(kind):
    """The lines of released.txt that start with `kind`."""
    lines = Path(__file__).with_name("released.txt").read_text().splitlines()
    found = {line for line in lines if line.startswith(f"{kind} ")}
    assert found, f"released.txt has no {kind}"
    return found


def commands(command=main, path="layered"):
    yield f"command {path}"
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for position in range(len(arguments)):
        yield f"command {path} argument-{position + 1}"
    for option in [p for p in command.params if isinstance(p, click.Option)]:
        for flag in [*option.opts, *option.secondary_opts]:
            yield f"command {path} {flag}"
            for choice in getattr(option.type, "choices", []):
                yield f"command {path} {flag}={choice}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def routes():
    document = openapi.document()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield f"route {method.upper()} {path} {operation.get('operationId', '')}".strip()
    for name, schema in document["components"]["schemas"].items():
        for key in schema.get("properties", {}):
            yield f"route schema {name}.{key}"


def templates():
    for path in shipped_folder().rglob("*.j2"):
        yield f"template {path.relative_to(shipped_folder())}"


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"python {name}({parameter.name}=)"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"python {name}({position}: {parameter.name})"


def python_names():
    from layered.client.api import ApiError, Confirmation, Finish
    from layered.client.frames import Event
    from layered.contracts.reader import Parsed

    returned = [ApiError, Confirmation, Finish, Event, Parsed]
    for thing in [*(getattr(layered, name) for name in layered.__all__), *returned]:
        name = f"{thing.__module__}.{thing.__name__}"
        yield f"python {name}"
        yield from _parameters(name, thing)
        members = vars(thing) if inspect.isclass(thing) else {}
        for member, value in members.items():
            if not member.startswith("_"):
                yield f"python {name}.{member}"
                if inspect.isfunction(value):
                    yield from _parameters(f"{name}.{member}", value)


def _stored(path, kind):
    """The tags, field names and fixed values inside a type, as msgspec encodes them."""
    match kind:
        case msgspec.inspect.StructType():
            path = f"{path}:{kind.tag}" if kind.tag else path
            yield path
            for field in kind.fields:
                yield from _stored(f"{path}.{field.encode_name}", field.type)
        case msgspec.inspect.UnionType():
            for member in kind.types:
                yield from _stored(path, member)
        case msgspec.inspect.LiteralType():
            yield path
            yield from (f"{path}={value}" for value in kind.values)
        case msgspec.inspect.DictType():
            yield from _stored(path, kind.value_type)
        case msgspec.inspect.CollectionType():
            yield from _stored(path, kind.item_type)
        case _:
            yield path


def stored_names():
    fields = {field.name: field.type for field in msgspec.structs.fields(Assignment)}
    roots = [
        ("journal", AnyLine),
        ("memo.json", fields["memo"]),
        ("trail.json", fields["trail"]),
        ("answer", Answer),
        ("discussion", Message),
        ("layered.toml", Settings),
        ("cluster", messages.Card),
        *(("cluster", kind) for kind in get_args(messages.Up) + get_args(messages.Down)),
    ]
    for name, kind in roots:
        for path in _stored(name, msgspec.inspect.type_info(kind)):
            if name != "cluster" or path.count(".") < 2:  # Deeper ones are listed elsewhere.
                yield f"stored {path}"


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(path, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"json {path}.{key}"
            yield from _keys(f"{path}.{key}", item)


def json_keys(project, server, ids):
    """The keys that the commands and the API give for the released workspace."""
    calls = {
        "status": ["status"],
        "list": ["list"],
        "inbox": ["inbox"],
        "budget": ["budget"],
        "show": ["show", ids["failed"]],
        "discuss-status": ["discuss", "status", ids["discussed"]],
        "discuss-history": ["discuss", "history", ids["discussed"]],
    }
    for name, arguments in calls.items():
        yield from _keys(name, project.json(*arguments, "--json"))
    yield from _keys("parse-state", project.state_file())
    for path in "/state", "/tasks", "/requests", "/discussions":
        yield from _keys(path, server(path))
    for title in "failed", "waiting":
        yield from _keys("/tasks/ID", server(f"/tasks/{ids[title]}"))


def mcp_tools(project):
    async def listed():
        program = str(project.bin / "layered")
        server = mcp.StdioServerParameters(command=program, args=["mcp"], env=project.env)
        async with mcp.Client(server) as client:
            return (await client.list_tools()).tools

    for tool in asyncio.run(listed()):
        yield from (f"mcp {tool.name}({name})" for name in tool.input_schema["properties"])
