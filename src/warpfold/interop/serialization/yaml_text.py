"""YAML, with the line of every key. It builds nothing but plain data."""

import re
from typing import Any

import yaml

from ...arguments.plain import MAX_DEPTH, TOO_DEEP
from ...arguments.rebuild import Lined, ParseError

_TAG = "tag:yaml.org,2002:"
_MOST_REPEATED = 100_000
"""How many values aliases may add to those that are written out."""


class _Loader(yaml.SafeLoader):
    """A safe loader that notes the line of each key, and limits the depth and what aliases may expand to."""

    _depth = _values = _repeated = 0

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count the values that each alias stands for, before anything is built of it."""
        is_alias = self.check_event(yaml.AliasEvent)
        line = self.line + 1
        before = self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ParseError(TOO_DEEP, line)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._values += 1 + len(node.value) // 32  # long text costs as much as many values
            self._sizes[node] = self._values - before
            return node
        if node not in self._sizes:
            raise ParseError("an alias stands for a value that holds it", line)
        self._values += self._sizes[node]
        self._repeated += self._sizes[node]
        if self._repeated > _MOST_REPEATED:
            raise ParseError(f"its aliases repeat over {_MOST_REPEATED:,} values", line)
        return node

    def _mapping(self, node: yaml.MappingNode) -> Lined:
        merged: dict[Any, Any] = {}
        pairs = []
        lines = []
        for key, value in node.value:
            built = self.construct_object(value, deep=True)
            if key.tag == _TAG + "merge":
                for base in reversed(built) if isinstance(built, list) else [built]:
                    merged.update(base)
            else:
                pairs.append((self.construct_object(key, deep=True), built))
                lines.append(key.start_mark.line + 1)
        mapping = Lined.of(pairs, lines)
        mapping.update({key: value for key, value in merged.items() if key not in mapping})
        return mapping

    def _integer(self, node: yaml.ScalarNode) -> int | str:
        # YAML 1.1 would read 010 as 8, and 1:30 as 90.
        if ":" in node.value:
            return node.value
        return int(node.value) if node.value.lstrip("+-").isdigit() else self.construct_yaml_int(node)

    def _refuse(self, node: yaml.Node) -> None:
        raise ParseError(f"the tag {node.tag.replace(_TAG, '!!')} is not plain data", node.start_mark.line + 1)


class _Dumper(yaml.SafeDumper):
    def _list(self, items: list[Any]) -> yaml.Node:
        return self.represent_sequence(_TAG + "seq", items, not any(isinstance(item, dict) for item in items))


_Loader.add_constructor(_TAG + "map", _Loader._mapping)
_Loader.add_constructor(_TAG + "int", _Loader._integer)
_Loader.add_constructor(_TAG + "python/tuple", _Loader.yaml_constructors[_TAG + "seq"])  # yaml.dump writes these
_Loader.add_constructor(None, _Loader._refuse)
_Dumper.add_representer(list, _Dumper._list)
for _kind in (_Loader, _Dumper):
    # Numbers, such as 1e-3 and -.5, that YAML 1.1 takes for strings.
    _kind.add_implicit_resolver(_TAG + "int", re.compile(r"[-+]?\d+$"), "+-0")
    _kind.add_implicit_resolver(_TAG + "float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), "+-.0123456789")


class _WordsLoader(_Loader):
    """Reads every scalar but null as a string, since a class may well be called "no", "007" or "2020-01-01"."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        return tag if tag.removeprefix(_TAG) in ("map", "seq", "merge", "null") else _TAG + "str"


def parse(text: str, words_only: bool = False) -> Any:
    """Return the plain data of a YAML text. With `words_only`, numbers and the like stay as they were typed."""
    try:
        return yaml.load(text, _WordsLoader if words_only else _Loader)
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise ParseError(f"this is not YAML: {problem}", line) from None
    except (yaml.YAMLError, TypeError, LookupError, AttributeError) as error:  # the last three from misused tags
        raise ParseError(f"this is not YAML: {str(error).splitlines()[0]}") from None


def dump(plain: object) -> str:
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, width=120)
