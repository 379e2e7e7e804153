"""GBNF for the values that a JSON Schema allows."""

from collections.abc import Callable, Sequence

import msgspec

from demur.engine.formats.gbnf import EMPTY, choice
from demur.engine.formats.notation import Json, Strings
from demur.engine.formats.numbers import number
from demur.engine.formats.patterns import FORMATS, matching
from demur.engine.formats.schema import Schema, Shapes, property_of

Named = Callable[[str, Schema], str]  # a member with this name and value
Unnamed = Callable[[Sequence[str], Schema, Schema], str]  # not these names; the key; the value

# Remembering which members have been written takes a rule for each subset of them.
_MAX_TRACKED = 6


class Values:
    def __init__(self, notation: Json, root: Schema, *, ordered: bool) -> None:
        """With `ordered`, an object's members come in the order in which they are declared."""
        self.notation, self.rules, self.shapes = notation, notation.rules, Shapes(root)
        self._ordered = ordered
        self._names: dict[bytes, str] = {}

    def of(self, schema: Schema) -> str:
        key = msgspec.json.encode(schema)
        if key not in self._names:
            name = self._names[key] = self.rules.reserve()
            self.rules.define(name, choice(map(self.of_shape, self.shapes.possible(schema))))
        return self._names[key]

    def of_shape(self, shape: Schema) -> str:
        notation = self.notation
        match shape.get("type"):
            case None:
                return choice(map(notation.constant, shape["enum"]))
            case "object":
                members = self.members(shape, self._member, self._other_member, notation.comma)
                return notation.enclose("{", members, "}")
            case "array":
                return notation.enclose("[", self._items(shape), "]")
            case "string":
                return f"{notation.quote} {self.text(shape, notation.strings)} {notation.quote}"
            case "boolean":
                return '("true" | "false")'
            case "null":
                return notation.null
        return number(self.rules, shape)

    def text(self, shape: Schema, strings: Strings) -> str:
        pattern = shape.get("pattern") or FORMATS.get(shape.get("format"))
        return (pattern and matching(self.rules, strings, pattern)) or strings.of_length(
            shape.get("minLength", 0), shape.get("maxLength")
        )

    def members(self, shape: Schema, named: Named, unnamed: Unnamed, separator: str) -> str:
        declared = list(dict.fromkeys([*shape.get("properties", ()), *shape.get("required", ())]))
        required = set(shape.get("required", ()))
        members = [
            (self.rules.add(named(name, schema)), name in required)
            for name in declared
            for schema in [property_of(shape, name)]
            if name in required or self.shapes.of(schema)
        ]
        others = [self.rules.add(unnamed(declared, *pair)) for pair in self._undeclared(shape)]
        if not members:
            counts = shape.get("minProperties", 0), shape.get("maxProperties")
            return self.rules.repeat(choice(others), *counts, separator) if others else EMPTY
        if self._ordered or len(required) > _MAX_TRACKED:
            some = self._in_order(members, others, separator)
        else:
            some = self._in_any_order(members, others, separator)
        return some if required or shape.get("minProperties") else f"{some}?"

    def _undeclared(self, shape: Schema) -> list[tuple[Schema, Schema]]:
        """Keys and values. An object that lists its members gets no others unless it says so."""
        patterned = shape.get("patternProperties", {})
        pairs = [({"pattern": pattern}, value) for pattern, value in patterned.items()]
        if not patterned:
            others = shape.get("additionalProperties", "properties" not in shape)
            pairs.append((shape.get("propertyNames", True), others))
        return [(key, value) for key, value in pairs if self.shapes.of(value)]

    def _member(self, name: str, schema: Schema) -> str:
        return f"{self.notation.key(name)} {self.of(schema)}"

    def _other_member(self, taken: Sequence[str], key: Schema, value: Schema) -> str:
        if key is True or key == {"type": "string"}:
            return f"{self.notation.other_key(taken)} {self.of(value)}"
        name = self.of({"type": "string", "allOf": [key]})
        return f"{name} {self.notation.colon} {self.of(value)}"

    def _in_order(self, members: list[tuple[str, bool]], others: list[str], separator: str) -> str:
        """At least one member. Built from the last, since each rule leads to the later ones."""
        later = self.rules.repeat(choice(others), 1, None, separator) if others else None
        may_end = True
        for member, required in reversed(members):
            option = f"{member} ({separator} {later}){'?' * may_end}" if later else member
            later = self.rules.add(option if required or not later else f"{option} | {later}")
            may_end = may_end and not required
        assert later
        return later

    def _in_any_order(
        self, members: list[tuple[str, bool]], others: list[str], separator: str
    ) -> str:
        """At least one member. A model kept to one order loses those that it thinks of late.

        In a large object only the required members are tracked, so the rest can recur.
        """
        small = len(members) <= _MAX_TRACKED
        tracked = [(member, required) for member, required in members if required or small]
        free = [member for member, required in members if not (required or small)] + others
        needed = sum(1 << at for at, (_, required) in enumerate(tracked) if required)
        anytime = self.rules.add(choice(free)) if free else None
        names = [self.rules.reserve() for _ in range(1 << len(tracked))]  # by what is unwritten

        def then(left: int) -> str:
            if not left and not anytime:
                return ""
            return f"({separator} {names[left]}){'' if left & needed else '?'}"

        for left, name in enumerate(names):
            options = [
                f"{member} {then(left ^ 1 << at)}"
                for at, (member, _) in enumerate(tracked)
                if left >> at & 1
            ]
            if anytime:
                options.append(f"{anytime} {then(left)}")
            self.rules.define(name, " | ".join(options) or EMPTY)
        return names[-1]

    def _items(self, shape: Schema) -> str:
        least, most = shape.get("minItems", 0), shape.get("maxItems")
        leading = shape.get("prefixItems", [])[:most]
        rest, comma = shape.get("items", not leading or least > len(leading)), self.notation.comma
        if not self.shapes.of(rest):
            most = len(leading)
        if not leading:
            return self.rules.repeat(self.of(rest), least, most, comma) if most != 0 else EMPTY
        items = EMPTY
        if most != len(leading):
            counts = max(least - len(leading), 0), most and most - len(leading)
            items = self.rules.repeat(f"{comma} {self.of(rest)}", *counts)
        for at, schema in reversed(list(enumerate(leading))):
            optional = "?" * (at >= least)
            items = self.rules.add(f"({comma if at else ''} {self.of(schema)} {items}){optional}")
        return items
