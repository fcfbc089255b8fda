"""Expressions in Polars SQL. Only text that is rebuilt here from checked tokens reaches Polars."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

import polars as pl

from htekit.data._spelling import ISO_DATE, Header, fold, quoted
from htekit.data._tokens import KEYWORDS, MAX_LENGTH, Token, bracket_pairs, refusal, tokenize
from htekit.errors import InputError, unknown_name

_EQUALITIES = frozenset({"=", "==", "<>", "!=", "in", "when"})
_ORDERINGS = frozenset({"<", "<=", ">", ">=", "between"})


@dataclass(frozen=True)
class Reference:
    """One mention of a column."""

    name: str
    as_text: bool = False
    """It meets quoted text, so its labels are meant rather than its codes."""
    compared: tuple[str, ...] = ()
    """The quoted values that it is tested to be equal to."""
    ordered: bool = False
    """It is tested to be above or below something."""
    guarded: bool = False
    """The expression itself deals with its missing values."""


@dataclass(frozen=True)
class Expression:
    """`polars` takes reference i as the column `c{i}`, and all text in lower case."""

    polars: pl.Expr
    references: tuple[Reference, ...]
    literals: tuple[str, ...]


def compile_expression(text: str, header: Header | None = None) -> Expression:
    """Check `text` and, given a header, the columns that it names."""
    try:
        return _compile(text, header)
    except InputError:
        # What is no expression may be a mistyped name with spaces or brackets in it.
        if header is not None and _resembles_a_name(text, header):
            raise unknown_name("column", text, header.names) from None
        raise


def polars_refusal(text: str, error: Exception, references: tuple[Reference, ...]) -> InputError:
    """Polars' own reason, in the user's column names."""
    reason = str(error).partition("\n")[0]
    for number, reference in reversed(list(enumerate(references))):
        reason = reason.replace(f'"c{number}"', reference.name).replace(
            f"'c{number}'", repr(reference.name)
        )
    if "log(" in reason:
        return refusal(text, "Write ln(x) or log10(x).")
    return refusal(
        text,
        f"Polars SQL says: {reason[:200]}. A column of words is compared with quoted text, as in "
        "smoker = 'yes'.",
    )


def _resembles_a_name(text: str, header: Header) -> bool:
    if len(text) > 200 or re.search(r"[<>=&|+*^']", text):
        return False
    alike = difflib.get_close_matches(fold(text), map(fold, header.names), n=1, cutoff=0.85)
    words = set(fold(text).split())
    plain = re.fullmatch(r"[\w .]+", text) and not words & {*KEYWORDS, "select", "from"}
    return bool(alike or plain)


def _compile(text: str, header: Header | None) -> Expression:
    tokens = tokenize(text)
    closers = bracket_pairs(text, tokens)
    places = [place for place, token in enumerate(tokens) if token.kind == "column"]
    references = tuple(_reference(tokens, place, closers) for place in places)
    if not references:
        raise refusal(text, "It names no column. A name such as end goes in double quotes.")
    for reference in references:
        if header is not None and reference.name not in header:
            error = unknown_name("column", reference.name, header.names)
            hint = " Text goes in single quotes." if '"' in text else ""
            raise InputError(f"In {quoted(text)}: {error}{hint}")

    pieces = [_sql(token) for token in tokens]
    for number, place in enumerate(places):
        pieces[place] = f'"c{number}"'
    _keep_nulls(text, tokens, pieces, closers)
    try:
        compiled = pl.sql_expr(" ".join(pieces))
    except pl.exceptions.PolarsError as error:
        if "unable to parse" in str(error):
            raise refusal(text, "It is incomplete, or not Polars SQL.") from None
        raise polars_refusal(text, error, references) from None
    if compiled.meta.ne(compiled.meta.undo_aliases()):
        raise refusal(text, "An operator is missing. A name with spaces goes in double quotes.")
    literals = tuple(token.text for token in tokens if token.kind == "string")
    return Expression(compiled, references, literals)


def _reference(tokens: list[Token], place: int, closers: dict[int, int]) -> Reference:
    def tested(end: int) -> bool:
        return tokens[end + 1 : end + 2] == [("syntax", "is")]

    guarded = tested(place) or any(
        tested(stop) or (start > 0 and tokens[start - 1].text in ("coalesce", "ifnull"))
        for start, stop in closers.items()
        if start < place < stop
    )
    # What the column meets: the value just before it, as in 'a' = x, or else those after it.
    before = tokens[max(place - 2, 0) : place]
    if (
        len(before) == 2
        and before[0].kind == "string"
        and before[1].text in _EQUALITIES | _ORDERINGS
    ):
        met = before[::-1]
    else:
        met = []
        for token in tokens[place + 1 :]:
            if token.kind == "column" or (
                token.kind == "syntax" and token.text in ("and", "or", "then", "else", "end", "is")
            ):
                break
            met.append(token)
    if (closing := Token("syntax", ")")) in met and met[0].text in ("in", "not"):
        met = met[: met.index(closing)]
    values = [token for token in met if token.kind in ("string", "number")]
    signs = [token.text for token in met if token.kind == "syntax" and token.text != "not"]
    as_text = bool(values) and values[0].kind == "string"
    compared: tuple[str, ...] = ()
    if as_text and signs and signs[0] in _EQUALITIES:
        compared = tuple(token.text for token in (values if signs[0] == "in" else values[:1]))
    ordered = bool(signs) and signs[0] in _ORDERINGS
    return Reference(tokens[place].text, as_text, compared, ordered, guarded)


def _sql(token: Token) -> str:
    if token.kind == "string" and re.match(ISO_DATE, token.text):
        return f"cast('{token.text.replace('T', ' ')}' as timestamp)"
    if token.kind == "string":
        return "'" + token.text.lower().replace("'", "''") + "'"
    return "lower" if token == ("function", "upper") else token.text


def _keep_nulls(text: str, tokens: list[Token], pieces: list[str], closers: dict[int, int]) -> None:
    """Make `least` and `greatest` missing where an argument is; Polars would skip it."""
    for start, stop in closers.items():
        if start and tokens[start - 1] in (("function", "least"), ("function", "greatest")):
            tests, place = [], start + 1
            while place < stop:
                end = closers.get(place, place) + 1
                comma = tokens[place] == ("syntax", ",")
                tests += [") is null or ("] if comma else pieces[place:end]
                place = end
            call = pieces[start - 1]
            pieces[start - 1] = f"(case when ({' '.join(tests)}) is null then null else {call}"
            pieces[stop] = ") end)"
            if len(pieces[start - 1]) > MAX_LENGTH:
                raise refusal(text, "It nests least and greatest too deeply; make it a column.")
