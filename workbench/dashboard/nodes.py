"""The page knows nodes by number, and the record by name."""

from collections.abc import Sequence


class Nodes(dict[str, int]):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__((name, node) for node, name in enumerate(names))

    def split(self, text: str, separator: str) -> list[int]:
        """The nodes in a list of names, which may hold the separator themselves."""
        parts, nodes = text.split(separator), []
        if all(part in self for part in parts) and text not in self:
            return [self[part] for part in parts]
        while parts:
            sizes = range(len(parts), 0, -1)
            size = next((n for n in sizes if separator.join(parts[:n]) in self), 0)
            if not size:
                return []
            nodes.append(self[separator.join(parts[:size])])
            del parts[:size]
        return nodes
