"""The public topics, described for other programs: JSON Schema and AsyncAPI, from the records."""

from typing import Any, NamedTuple

import msgspec

from sameframe.schemas.chart import Chart
from sameframe.schemas.messages import DeadLetter
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict

Json = dict[str, Any]

DIALECT = "http://json-schema.org/draft-07/schema#"  # the one that AsyncAPI builds on
VERSION = "1.2.0"  # of these documents' contract; a new optional field leaves the first number


class Public(NamedTuple):
    """One kind of message that other programs send or receive, and its topic."""

    topic: str
    record: type
    action: str  # what sameframe does with it
    key: str | None  # the field that keys its message
    summary: str


PUBLIC = {
    "upload": Public("uploads", Upload, "receive", "video_id", "A video that has been seen."),
    "chart": Public(
        "uploads", Chart, "receive", "region", "All that a region's chart lists now, best first."
    ),
    "verdict": Public(
        "verdicts",
        Verdict,
        "send",
        "video_id",
        "What an upload is. It may come more than once; keep each video's highest revision.",
    ),
    "dead-letter": Public(
        "dead-letters", DeadLetter, "send", None, "A message that could not be read, and why."
    ),
}


def documents() -> dict[str, Json]:
    """By file name."""
    schemas = {f"{name}.schema.json": _json_schema(each.record) for name, each in PUBLIC.items()}
    return schemas | {"asyncapi.json": _asyncapi()}


def _components(records: list[type], place: str) -> Json:
    _, schemas = msgspec.json.schema_components(records, ref_template=f"#/{place}/{{name}}")
    if upload := schemas.get("Upload"):  # the rule in its `__post_init__`
        upload["anyOf"] = [
            {"required": [name], "properties": {name: {"type": "string", "minLength": 1}}}
            for name in ("thumbnail_url", "video_url")
        ]
    return dict(_draft_7(schemas))


def _draft_7(schema: Any) -> Any:
    """msgspec writes a later draft, which spells a tuple differently."""
    if isinstance(schema, list | tuple):
        return [*map(_draft_7, schema)]
    if not isinstance(schema, dict):
        return schema
    names = {"prefixItems": "items", "items": "additionalItems"} if "prefixItems" in schema else {}
    return {names.get(name, name): _draft_7(value) for name, value in schema.items()}


def _json_schema(record: type) -> Json:
    parts = _components([record], "definitions")
    own = parts.pop(record.__name__)
    return {"$schema": DIALECT, **own, **({"definitions": parts} if parts else {})}


def _asyncapi() -> Json:
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "sameframe", "version": VERSION},
        "defaultContentType": "application/json",
        "channels": {each.topic: _channel(each.topic) for each in PUBLIC.values()},
        "operations": {
            f"{each.action}-{each.topic}": {
                "action": each.action,
                "channel": {"$ref": f"#/channels/{each.topic}"},
            }
            for each in PUBLIC.values()
        },
        "components": {
            "schemas": _components([each.record for each in PUBLIC.values()], "components/schemas")
        },
    }


def _channel(topic: str) -> Json:
    return {
        "address": f"{{prefix}}.{topic}",
        "parameters": {"prefix": {"default": "sameframe"}},
        "messages": {name: _message(each) for name, each in PUBLIC.items() if each.topic == topic},
    }


def _message(public: Public) -> Json:
    message: Json = {
        "summary": public.summary,
        "payload": {"$ref": f"#/components/schemas/{public.record.__name__}"},
    }
    if public.key:
        message["bindings"] = {"kafka": {"key": {"type": "string", "description": public.key}}}
    return message
