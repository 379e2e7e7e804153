"""Reduces a JSON Schema to its shapes: alternatives that each have one type, or a list of values.

References and combinations are resolved only at the top, so a schema may refer to itself.
"""

import math
import re
from typing import Any
from urllib.parse import unquote

from demur.chat import Tool

Schema = Any  # an object or a boolean, if the request is right

_TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict,
    "array": list,
    "string": str,
    "number": (int, float),
    "integer": int,
    "boolean": bool,
    "null": type(None),
}
_IMPLIES = {
    "object": {"properties", "required", "additionalProperties", "patternProperties"},
    "array": {"items", "prefixItems", "minItems", "maxItems"},
    "string": {"pattern", "format", "minLength", "maxLength"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"},
}
_COUNTS = [(f"min{what}", f"max{what}") for what in ("Length", "Items", "Properties")]
_FLOORS = {"minimum", "exclusiveMinimum", *(low for low, _ in _COUNTS)}
_CEILINGS = {"maximum", "exclusiveMaximum", *(high for _, high in _COUNTS)}
_LISTS = ("allOf", "anyOf", "oneOf", "enum", "prefixItems", "required")
_KINDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(_LISTS, list),
    **dict.fromkeys(("properties", "patternProperties"), dict),
    **dict.fromkeys(("$ref", "pattern", "format"), str),
    **dict.fromkeys(_FLOORS | _CEILINGS, (int, float)),
    **dict.fromkeys(("additionalProperties", "propertyNames", "items"), (dict, bool)),
    "type": (str, list),
}
_MAX_SHAPES = 1000


class SchemaError(ValueError):
    """Its message completes "the schema ..."."""


class Shapes:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._referred: dict[str, list[Schema]] = {}  # or each level could double the work

    def of(self, schema: Schema) -> list[Schema]:
        """Empty if nothing can satisfy the schema."""
        return [shape for merged in self._expand(schema, ()) for shape in _split(merged)]

    def possible(self, schema: Schema) -> list[Schema]:
        if shapes := self.of(schema):
            return shapes
        raise SchemaError(f"asks for a value that cannot exist: {_brief(schema)}")

    def _expand(self, schema: Schema, following: tuple[str, ...]) -> list[Schema]:
        if isinstance(schema, bool):
            return [{}] if schema else []
        own = _keywords(schema)
        if schema.get("not") in ({}, True):
            return []
        factors = [self._expand(part, following) for part in own.pop("allOf", ())]
        if (reference := own.pop("$ref", None)) is not None:
            if reference in following:
                raise SchemaError(f"defines {reference} as itself")
            if reference not in self._referred:
                target = self._resolve(reference)
                self._referred[reference] = self._expand(target, (*following, reference))
            factors.append(self._referred[reference])
        for keyword in ("anyOf", "oneOf"):
            if keyword in own:
                factors.append([s for p in own.pop(keyword) for s in self._expand(p, following)])
        merged = [own]
        for factor in factors:
            if len(merged) * len(factor) > _MAX_SHAPES:
                raise SchemaError(f"has more than {_MAX_SHAPES} alternatives for one value")
            merged = [_merge(left, right) for left in merged for right in factor]
        return [*merged, {"type": ["null"]}] if schema.get("nullable") is True else merged

    def _resolve(self, reference: str) -> Schema:
        found = self._root
        document, *path = unquote(reference).split("/")
        try:
            if document != "#":
                raise KeyError(document)
            for step in path:
                key = step.replace("~1", "/").replace("~0", "~")
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            raise SchemaError(f"refers to {reference}, which is not inside it") from None
        return found


def parameters_of(tool: Tool) -> Schema:
    """Arguments are always an object, and a tool with no schema takes none."""
    if tool.parameters.get("type", "object") in ("array", "string", "number", "integer", "boolean"):
        raise SchemaError(f"has the type {tool.parameters['type']}, but arguments are an object")
    return (tool.parameters or {"properties": {}}) | {"type": "object", "nullable": False}


def property_of(shape: Schema, name: str) -> Schema:
    if name in shape.get("properties", ()):
        return shape["properties"][name]
    for pattern, schema in shape.get("patternProperties", {}).items():
        try:
            if re.search(pattern, name):
                return schema
        except re.error:
            return schema
    return shape.get("additionalProperties", True)


def has_type(value: Any, name: str) -> bool:
    return isinstance(value, _TYPES[name]) and isinstance(value, bool) == (name == "boolean")


def _keywords(schema: Schema) -> dict[str, Any]:
    """The keywords that are enforced: checked, and in the spelling of the 2020 draft."""
    if not isinstance(schema, dict):
        raise SchemaError(f"has {_brief(schema)} where a schema should be")
    own = {key: value for key, value in schema.items() if key in _KINDS and value is not None}
    if isinstance(own.get("items"), list):
        own["prefixItems"], own["items"] = own["items"], schema.get("additionalItems", False)
    if isinstance(own.get("required"), bool):
        del own["required"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(own.get(exclusive), bool) and own.pop(exclusive) and bound in own:
            own[exclusive] = own.pop(bound)
    for key, value in own.items():
        if not _well_formed(key, value):
            raise SchemaError(f"has {_brief(value)} for `{key}`, which JSON Schema does not allow")
    if "const" in schema:
        own["enum"] = [schema["const"]]
    if "type" in own:
        own["type"] = _type_names(own["type"])
    return own | {key: int(own[key]) for pair in _COUNTS for key in pair if key in own}


def _well_formed(key: str, value: Any) -> bool:
    of_kind = isinstance(value, _KINDS[key])
    if not of_kind or (isinstance(value, float) and not math.isfinite(value)):
        return False
    if key == "required":
        return all(isinstance(name, str) for name in value)
    if key == "type":
        return all(name in _TYPES for name in _type_names(value))
    return not any(key in pair for pair in _COUNTS) or bool(value >= 0)


def _type_names(value: Any) -> list[str]:
    return [str(name).lower() for name in (value if isinstance(value, list) else [value])]


def _merge(left: Schema, right: Schema) -> Schema:
    merged = left | right
    for key in left.keys() & right.keys():
        a, b = left[key], right[key]
        if a == b:
            continue
        if key in _FLOORS:
            merged[key] = max(a, b)
        elif key in _CEILINGS:
            merged[key] = min(a, b)
        elif key == "enum":
            merged[key] = [value for value in a if value in b]
        elif key == "type":
            wider = [{*names, "integer"} if "number" in names else set(names) for names in (a, b)]
            merged[key] = [name for name in dict.fromkeys(a + b) if name in wider[0] & wider[1]]
        elif key == "required":
            merged[key] = list(dict.fromkeys(a + b))
        elif key in ("properties", "patternProperties"):
            merged[key] = a | b | {n: {"allOf": [a[n], b[n]]} for n in a if b.get(n, a[n]) != a[n]}
        elif key in ("items", "additionalProperties", "propertyNames"):
            merged[key] = {"allOf": [a, b]}
    return merged


def _split(merged: Schema) -> list[Schema]:
    if "enum" in merged:
        types = merged.get("type", _TYPES)
        values = [value for value in merged["enum"] if any(has_type(value, t) for t in types)]
        return [{"enum": values}] if values else []
    for low, high in _COUNTS:
        if merged.get(low, 0) > merged.get(high, math.inf):
            raise SchemaError(f"has a `{low}` above its `{high}`")
    implied = [name for name, keywords in _IMPLIES.items() if keywords & merged.keys()]
    types = merged.get("type", implied or [name for name in _TYPES if name != "integer"])
    return [merged | {"type": name} for name in types]


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
