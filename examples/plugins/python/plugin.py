"""Each class implements the exported interface of its name."""

import re

from wit_world import exports
from wit_world.exports.constraints import Constraint, Part, Test_AnyOf
from wit_world.exports.describe import Description, Needs
from wit_world.imports.types import Span, Value_Text

FIELD = "court"
# What people write, and the field's value that they mean.
PHRASES = {"on appeal": "appeals", "at trial": "district"}


class Describe(exports.Describe):
    def about(self) -> Description:
        summary = "Reads which court a query asks about"
        return Description("jurisdiction", "0.1.0", summary, settings=[])

    def configure(self, settings: str) -> Needs:
        return Needs(fields=[], writer=False)


class Constraints(exports.Constraints):
    def infer(self, queries: list[str]) -> list[list[Part]]:
        # Spans count UTF-8 bytes.
        return [parts(query.encode()) for query in queries]


def parts(query: bytes) -> list[Part]:
    constraints = [
        Constraint(FIELD, Test_AnyOf([Value_Text(value)]), Span(*found.span()), 1.0)
        for phrase, value in PHRASES.items()
        if (found := re.search(rf"(?i)\b{re.escape(phrase)}\b".encode(), query))
    ]
    return [Part(Span(0, len(query)), constraints)] if constraints else []
