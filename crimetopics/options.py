"""How a setting is declared, and how a declaration becomes a keyword, a flag and a stored value.

The settings themselves are in `settings/`.
"""

import inspect
import math
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field, make_dataclass, replace
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from crimetopics.errors import InputError, check_positive, check_whole

Result = TypeVar("Result")
# Given a setting's name and value, it raises InputError or gives the value to keep.
Check = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Option:
    """What a field of a group declares besides its type and default.

    Attributes:
        metavar: Its value in `--help`: empty for a switch, and None if only Python can set it.
        help: What it means.
        python: What else it may be in Python.
        check: Refuses a bad value. It is not applied to a default of None.
        flag: Its name on the command line and in TOML, if not the field's with hyphens.
        keyword: Its name in Python, if not the field's.
        key: Its name in a summary, if not the field's.
        holds: The flag's type, if not the field's.
        parse: Turns the flag's value into Python's.
        joiner: What joins the parts of the flag's value, which TOML may list instead.
        panel: Its heading in `--help`, if not the group's.
        recorded: Whether summaries and stored models keep it.
    """

    metavar: str | None
    help: str
    _: KW_ONLY
    python: str = ""
    check: Check | None = None
    flag: str = ""
    keyword: str = ""
    key: str = ""
    holds: Any = None
    parse: Check | None = None
    joiner: str = ""
    panel: str = ""
    recorded: bool = True
    # These come from the field.
    name: str = ""
    default: Any = None

    @property
    def is_flag(self) -> bool:
        """Whether the command line has it."""
        return self.metavar is not None

    @property
    def repeats(self) -> bool:
        """Whether its flag is repeated to give several values. A LIST takes commas too."""
        return bool(self.holds == list[str] and self.metavar != "LIST")

    @property
    def flag_default(self) -> Any:
        """A flag of several values has none: if it is left out, Python's default applies."""
        return None if self.holds == list[str] else self.default

    @property
    def names_a_file(self) -> bool:
        """Whether its value is a path, with or without columns."""
        return self.holds is Path or self.takes_columns

    @property
    def takes_columns(self) -> bool:
        """Whether its value is FILE or FILE:COLUMN."""
        return (self.metavar or "").startswith("FILE[:")


class Settings(BaseModel):
    """A frozen group of settings. Making one checks it, and raises InputError."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    panel: ClassVar[str]

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as refusal:
            raise self._explained(refusal) from None

    @classmethod
    def options(cls) -> dict[str, Option]:
        """Each field's declaration, in full."""
        return _options(cls)

    @classmethod
    def from_keywords(cls, given: Mapping[str, Any]) -> Self:
        """From those of these Python keywords that are the group's. Stored options are keywords."""
        options = cls.options().values()
        return cls(**{one.name: given[one.keyword] for one in options if one.keyword in given})

    def changed(self, **values: Any) -> Self:
        """A checked copy, with other values in some fields."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | values)

    def keywords(self) -> dict[str, Any]:
        """The settings that were given, as Python keywords."""
        given = (one for one in self.options().values() if one.name in self.model_fields_set)
        return {one.keyword: getattr(self, one.name) for one in given}

    def to_summary(self, **resolved: Any) -> dict[str, Any]:
        """As a summary's `settings`. Give as JSON any field that was read or chosen since."""
        return {one.key: value for one, value in self._recorded(resolved)}

    def to_stored(self, **resolved: Any) -> dict[str, Any]:
        """Likewise, as a stored model's options. `from_keywords` is the inverse."""
        return {one.keyword: value for one, value in self._recorded(resolved)}

    def _recorded(self, resolved: dict[str, Any]) -> list[tuple[Option, Any]]:
        values = dict(self) | resolved
        return [(one, values[name]) for name, one in self.options().items() if one.recorded]

    @field_validator("*", mode="before")
    @classmethod
    def _check(cls, value: Any, info: ValidationInfo) -> Any:
        option = cls.options()[str(info.field_name)]
        if option.holds is bool:
            return bool(value)
        if option.check is None or (value is None and option.default is None):
            return value
        return option.check(option.flag, value)

    @classmethod
    def _explained(cls, refusal: ValidationError) -> InputError:
        first = refusal.errors()[0]
        if isinstance(ours := first.get("ctx", {}).get("error"), InputError):
            return ours
        return InputError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.")


@cache
def _options(group: type[Settings]) -> dict[str, Option]:
    options = {}
    for name, declared in group.model_fields.items():
        (option,) = (one for one in declared.metadata if isinstance(one, Option))
        holds = (*get_args(declared.annotation), declared.annotation)[0]
        options[name] = replace(
            option,
            name=name,
            default=declared.default,
            flag=option.flag or (name.replace("_", "-") if option.is_flag else name),
            keyword=option.keyword or name,
            key=option.key or name,
            holds=option.holds or (str if holds is Any else holds),
            panel=option.panel or group.panel,
        )
    return options


def whole(least: int, most: float = math.inf) -> Check:
    """The check of a whole number."""

    def check(name: str, value: Any) -> int:
        check_whole(name, value, least, most)
        return int(value)

    return check


def positive(name: str, value: Any) -> float:
    """The check of a number above 0."""
    check_positive(name, value)
    return float(value)


def one_of(*choices: str) -> Check:
    """The check of a name."""

    def check(name: str, value: Any) -> str:
        if value not in choices:
            what = name.replace("-", " ")
            raise InputError(f'there is no {what} "{value}". Choose from {", ".join(choices)}.')
        return str(value)

    return check


@dataclass(frozen=True)
class Part:
    """A group, or `only` some of its fields."""

    group: type[Settings]
    only: Collection[str] | None = None

    def options(self) -> list[Option]:
        """The declarations of those fields."""
        options = self.group.options()
        return [options[name] for name in self.only or options]


def with_keywords(
    *positional: str,
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Let callers give a function's groups of settings as keywords, or these few by position.

    A group is a keyword-only parameter of the type `Group`, or `Annotated[Group, fields]` for a
    tuple of some of its fields. The signature and the docstring show those fields instead.
    """

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        inner = inspect.signature(function)
        parts = {name: part for name, one in inner.parameters.items() if (part := _part(one))}
        options = [option for part in parts.values() for option in part.options()]
        own = [one for name, one in inner.parameters.items() if name not in parts]
        flat = [_parameter(option, option.keyword in positional) for option in options]
        parameters = [one for one in own if one.kind < one.KEYWORD_ONLY] + flat
        parameters += [one for one in own if one.kind >= one.KEYWORD_ONLY]
        outer = inner.replace(parameters=sorted(parameters, key=lambda one: one.kind))

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Result:
            try:
                given = outer.bind(*arguments, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{function.__qualname__}() {error}") from None
            # A parameter of the function's own may share its name with a field that it leaves out.
            asked = {one.keyword: given[one.keyword] for one in options if one.keyword in given}
            groups = {name: part.group.from_keywords(asked) for name, part in parts.items()}
            return function(
                **{one.name: given[one.name] for one in own if one.name in given} | groups
            )

        call.__dict__["__signature__"] = outer
        call.__doc__ = documented(function.__doc__, options)
        return call

    return decorate


def keyword_attributes(*groups: type[Settings] | Part, positional: str) -> Any:
    """A base class that takes the groups' keywords, and keeps them unchecked as attributes."""
    parts = (one if isinstance(one, Part) else Part(one) for one in groups)
    options = [option for part in parts for option in part.options()]
    fields = [
        (one.keyword, Any, field(default=one.default, kw_only=one.keyword != positional))
        for one in options
    ]
    return make_dataclass("Keywords", fields, eq=False, repr=False)


def documented(docstring: str | None, options: Collection[Option]) -> str:
    """A docstring that ends with what each option means."""
    lines = (
        textwrap.fill(
            f"{one.keyword}: {one.help} {one.python}",
            96,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
        )
        for one in options
    )
    return "\n".join([inspect.cleandoc(docstring or ""), "", "Args:", *lines])


def _part(parameter: inspect.Parameter) -> Part | None:
    group, only = parameter.annotation, None
    if get_origin(group) is Annotated:
        group, only = get_args(group)
    return Part(group, only) if isinstance(group, type(Settings)) else None


def _parameter(option: Option, by_position: bool) -> inspect.Parameter:
    kind = (
        inspect.Parameter.POSITIONAL_OR_KEYWORD if by_position else inspect.Parameter.KEYWORD_ONLY
    )
    return inspect.Parameter(option.keyword, kind, default=option.default)
