"""Where the broker is, and how to sign in to it."""

import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sameframe.schemas.errors import InputError

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
# librdkafka's names, so that one file serves kcat too.
NAMES = (
    *("security.protocol", "sasl.mechanism", "sasl.username", "sasl.password"),
    *("ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key.password"),
    "session.timeout.ms",
)
SESSION_MS = 10_000  # how long a dead worker keeps its partitions
ADDRESS = re.compile(r"(?:kafka://)?([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?")
PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@dataclass(frozen=True)
class Settings:
    address: str
    prefix: str
    session_ms: int
    client: Mapping[str, Any] = field(repr=False)  # for any aiokafka client; holds the password


def load_settings(address: str, prefix: str, file: Path | None = None) -> Settings:
    """The environment overrides the file: `sasl.password` is SAMEFRAME_KAFKA_SASL_PASSWORD."""
    places = [ADDRESS.fullmatch(part.strip()) for part in address.split(",")]
    servers = [f"{p[1]}:{p[2] or 9092}" for p in places if p and int(p[2] or 0) < 2**16]
    if len(servers) < len(places):  # not echoed, since it may hold a password
        raise InputError("write the broker's address as HOST:PORT, with commas between several")
    if not PREFIX.fullmatch(prefix):
        raise InputError(f"a prefix is letters, digits, dots and dashes; not {prefix!r}")
    given = _read(file) if file else {}
    for name in NAMES:
        if value := os.environ.get(f"SAMEFRAME_KAFKA_{name.replace('.', '_').upper()}"):
            given[name] = value
    session = given.get("session.timeout.ms", str(SESSION_MS))
    if not session.isdecimal():
        raise InputError(f"session.timeout.ms is a number, not {session!r}")
    client = {"bootstrap_servers": servers, **_security(given)}
    return Settings(",".join(servers), prefix, int(session), client)


def _read(file: Path) -> dict[str, str]:
    try:
        lines = file.read_text(errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    given = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            name, _, value = map(str.strip, line.partition("="))
            if name not in NAMES:
                known = ", ".join(NAMES)
                raise InputError(f"{file}, line {number}: write NAME=VALUE, with one of {known}")
            given[name] = value
    return given


def _security(given: Mapping[str, str]) -> dict[str, Any]:
    """A password travels in the clear only if `security.protocol` says so."""
    groups = {name.partition(".")[0] for name in given}
    implied = "SASL_SSL" if "sasl" in groups else "SSL" if "ssl" in groups else "PLAINTEXT"
    protocol = _one_of(PROTOCOLS, "security.protocol", given.get("security.protocol", implied))
    for group in ("sasl", "ssl"):
        if group in groups and group.upper() not in protocol:
            raise InputError(f"security.protocol is {protocol}, which ignores the {group} settings")
    options: dict[str, Any] = {"security_protocol": protocol}
    if "SSL" in protocol:
        options["ssl_context"] = _tls(given)
    if "SASL" in protocol:
        if not (given.get("sasl.username") and given.get("sasl.password")):
            raise InputError(f"{protocol} needs sasl.username and sasl.password")
        mechanism = given.get("sasl.mechanism", "PLAIN")
        options["sasl_mechanism"] = _one_of(MECHANISMS, "sasl.mechanism", mechanism)
        options["sasl_plain_username"] = given["sasl.username"]
        options["sasl_plain_password"] = given["sasl.password"]
    return options


def _one_of(choices: tuple[str, ...], name: str, value: str) -> str:
    if value.upper() not in choices:
        raise InputError(f"{name} is one of {', '.join(choices)}; not {value!r}")
    return value.upper()


def _tls(given: Mapping[str, str]) -> ssl.SSLContext:
    """It checks the broker's certificate and its name."""
    file = given.get("ssl.ca.location")
    try:
        context = ssl.create_default_context(cafile=file)
        if file := given.get("ssl.certificate.location"):
            key, password = given.get("ssl.key.location"), given.get("ssl.key.password", "")
            context.load_cert_chain(file, key, password)
    except OSError as error:
        raise InputError(f"cannot use the certificate {file}: {error.strerror}") from None
    return context
