"""Checks JSON from outside against the annotations of a record."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any, Callable, Iterable, Literal, get_args, get_origin, get_type_hints

DEEPEST = 32  # The limit on nesting in a value that has no declared type.
_LARGEST_NUMBER = 1 << 64

Check = Callable[[Any], None]


class MismatchError(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.place: list[str] = []


def validate(value: Any, kind: Any) -> None:
    """Raises MismatchError unless the value has this type.

    Unknown fields are allowed. An absent Optional field is set to None, so that older snapshots stay valid.
    """
    _check_for(kind)(value)


@lru_cache(maxsize=None)
def fixed_words(kind: Any) -> frozenset[str]:
    """The names of the fields in a type, and its literals."""
    if get_origin(kind) is Literal:
        return frozenset(get_args(kind))
    fields = get_type_hints(kind) if _is_record(kind) else {}
    return frozenset(fields).union(*map(fixed_words, [*fields.values(), *get_args(kind)]))


@lru_cache(maxsize=None)
def _check_for(kind: Any) -> Check:
    """The function that checks a type. It is cached, because annotations are slow to read."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return _check_depth
    if _is_optional(kind):
        check = _check_for(arguments[0])
        return lambda value: None if value is None else check(value)
    if origin is Literal:
        return partial(_check_choice, arguments)
    if origin in (list, dict):
        return partial(_check_items, origin, _check_for(arguments[-1]))
    if _is_record(kind):
        fields = get_type_hints(kind)
        needed = frozenset(name for name, field in fields.items() if not _is_optional(field))
        return partial(_check_record, {name: _check_for(field) for name, field in fields.items()}, needed)
    return partial(_check_scalar, kind)


def _is_optional(kind: Any) -> bool:
    return type(None) in get_args(kind)


def _is_record(kind: Any) -> bool:
    return hasattr(kind, "__total__")


def _check_choice(choices: tuple[str, ...], value: Any) -> None:
    if value not in choices:
        raise MismatchError(f"should be one of {', '.join(choices)}")


def _check_scalar(kind: type, value: Any) -> None:
    if type(value) is int and kind in (int, float):
        if abs(value) >= _LARGEST_NUMBER:
            raise MismatchError("is too large")
    elif type(value) is not kind:
        raise MismatchError(f"should be of type {kind.__name__}")


def _check_items(kind: Any, check: Check, value: Any) -> None:
    if not isinstance(value, kind):
        raise MismatchError("should be a list" if kind is list else "should be an object")
    if value:
        _check_parts(enumerate(value) if kind is list else value.items(), {}, check)


def _check_record(checks: dict[str, Check], needed: frozenset[str], value: Any) -> None:
    if type(value) is not dict:
        raise MismatchError("should be an object")
    for name in sorted(checks.keys() - value.keys()):
        if name in needed:
            raise MismatchError(f"lacks {name}")
        value[name] = None
    _check_parts(value.items(), checks, _check_depth)


def _check_parts(parts: Iterable[tuple[Any, Any]], checks: dict[str, Check], otherwise: Check) -> None:
    for name, part in parts:
        try:
            checks.get(name, otherwise)(part)
        except MismatchError as error:
            error.place.insert(0, str(name)[:200])
            raise


def _check_depth(value: Any, room: int = DEEPEST) -> None:
    if isinstance(value, (list, dict)):
        if not room:
            raise MismatchError(f"is nested over {DEEPEST} deep")
        for part in value.values() if isinstance(value, dict) else value:
            _check_depth(part, room - 1)
