"""A slice's `chain` of functions, and the `[chaining]` table."""

from skyslice.scenario.section import Name, Section


class FunctionSettings(Section):
    kind: Name


class ChainSettings(Section):
    functions: tuple[FunctionSettings, ...]


class Chaining(Section):
    placer: Name = "search"
