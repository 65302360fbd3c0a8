"""Defaults for a command's options: from one TOML file, and above that from the environment.

The keys are the options' own names, so a new option is a setting with no more said. The result is
Click's `default_map`. Click's own `auto_envvar_prefix` is not used: it splits lists at spaces,
reads flags that must be typed each time, and cannot tell a misspelt variable from an absent one.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from typer import BadParameter, Context
from typer.core import TyperGroup, TyperOption

from sameframe.schemas.errors import InputError, closest, did_you_mean

DEFAULT_FILE = Path("sameframe.toml")
PREFIX = "SAMEFRAME_"
MAX_FILE = 1_000_000  # characters
# Other programs name variables after us too, so only a near miss is taken for a mistake.
NEAR_MISS = 0.8
# What these do to a library is typed each time: a forgotten `apply = true` would rewrite history.
EDITING_COMMANDS = {"replay", "correct", "remove", "rebuild", "channels"}
EDITING_SETTINGS = {"data", "broker", "prefix", "kafka_settings", "json"}

Options = Mapping[str, TyperOption | None]  # by key; None for one that is only ever a flag


class Setting(NamedTuple):
    """One value, and where it was written, for an error to name."""

    key: str
    value: Any
    origin: str


def defaults_for(context: Context, file: Path | None) -> dict[str, Any]:
    file = file or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    if not file and not any(variable.startswith(PREFIX) for variable in os.environ):
        return {}  # there are no keys to check, so the other commands need not be loaded
    group = cast(TyperGroup, context.find_root().command)
    commands = {name: _options(name, command.params) for name, command in group.commands.items()}
    shared: dict[str, TyperOption | None] = {}
    for options in commands.values():
        shared |= {key: shared.get(key) or option for key, option in options.items()}
    name, defaults = str(context.command.name), {}
    written = [*_in_file(file, name, commands, shared)] if file else []
    for key, value, origin in [*written, *_in_environment(commands[name], shared)]:
        if option := commands[name].get(key):
            try:
                option.process_value(context, value := _as_typed(option, value))
            except BadParameter as error:
                raise InputError(f"{origin}: {error.message}") from None
            defaults[str(option.name)] = value
    return defaults


def _options(command: str, parameters: list[Any]) -> Options:
    options = (p for p in parameters if isinstance(p, TyperOption) and p.expose_value)
    keyed = {_key(max(option.opts, key=len)): option for option in options}
    if command in EDITING_COMMANDS:
        flags_only = keyed.keys() - EDITING_SETTINGS
    elif "data" in keyed and keyed["data"].default is None:
        # It works in a scratch library, as the demo does; its pictures stay out of the real one.
        flags_only = {"overwrite", "data", "broker"}
    else:
        flags_only = {"overwrite"}
    return {key: None if key in flags_only else option for key, option in keyed.items()}


def _key(word: str) -> str:
    return word.lstrip("-").replace("-", "_").lower()


def _in_file(
    file: Path, command: str, commands: Mapping[str, Options], shared: Options
) -> Iterator[Setting]:
    """The keys at the top, then the command's own table. Every table's keys are checked."""
    top = _read(file)
    tables = {
        name: top.pop(name)
        for name, value in [*top.items()]
        if isinstance(value, dict) and (name in commands or _key(name) not in shared)
    }
    for name, table in [("", top), *tables.items()]:
        if name and name not in commands:
            raise InputError(f"{file}: [{name}] is not a command; {did_you_mean(name, commands)}")
        options, place = (commands[name], f"{file}, [{name}]") if name else (shared, str(file))
        seen = set()
        for word, value in table.items():
            if not (option := options.get(key := _key(word))):
                raise InputError(f"{place}: {_unknown(word, options)}")
            if key in seen:
                raise InputError(f"{place}: {key} is given twice")
            seen.add(key)
            if option.metavar in ("FILE", "DIR") and isinstance(value, str):
                value = file.parent / os.path.expanduser(value)
            if name in ("", command):
                yield Setting(key, value, f"{place}: {word}")


def _unknown(word: str, options: Options) -> str:
    if (key := _key(word)) in options:
        return f"{word} cannot be a setting; type --{key.replace('_', '-')} each time"
    return f"{word} is not a setting; {did_you_mean(key, [k for k in options if options[k]])}"


def _read(file: Path) -> dict[str, Any]:
    import tomllib  # slow to import, and most runs have no file

    try:
        with file.open(encoding="utf-8-sig") as text:
            if len(content := text.read(MAX_FILE + 1)) > MAX_FILE:
                raise InputError(f"{file}: settings may take at most {MAX_FILE:,} characters")
        return tomllib.loads(content)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file} is not in UTF-8, as TOML must be") from None
    except RecursionError:
        raise InputError(f"{file} nests too deep") from None
    except ValueError as error:
        hint = "; text goes in quotes, and a Windows path in single quotes"
        raise InputError(f"{file} is not TOML: {error}{hint}") from None


def _in_environment(options: Options, shared: Options) -> Iterator[Setting]:
    known = ["config", *(key for key in shared if shared[key])]
    for variable, text in os.environ.items():
        # For a service named sameframe, Kubernetes sets SAMEFRAME_PORT=tcp://10.0.0.1:8377.
        if not (variable.startswith(PREFIX) and text) or text.startswith("tcp://"):
            continue
        key = _key(variable.removeprefix(PREFIX))
        if option := options.get(key):
            value = [part.strip() for part in text.split(",")] if option.multiple else text
            yield Setting(key, value, variable)
        elif key in shared and key not in known:
            raise InputError(_unknown(key, shared).replace(key, variable, 1))
        elif key not in known and (guess := closest(key, known, NEAR_MISS)):
            raise InputError(f"{variable} is not a setting; did you mean {PREFIX}{guess.upper()}?")


def _as_typed(option: TyperOption, value: object) -> object:
    """As it would be on the command line, so that one parser judges both."""
    if not option.multiple:
        return _word(option, value)
    if isinstance(value, dict) and "=" in (option.metavar or ""):
        return [f"{name}={_word(option, each)}" for name, each in value.items()]
    return [_word(option, each) for each in (value if isinstance(value, list) else [value])]


def _word(option: TyperOption, value: object) -> str:
    if isinstance(value, list | dict):
        raise BadParameter("give one value, not a list or a table")
    if isinstance(value, bool) and not option.is_flag:
        raise BadParameter(f"give {option.metavar or 'a value'}, not true or false")
    return str(value)
