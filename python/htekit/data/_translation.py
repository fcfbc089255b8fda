"""An expression's tokens as Polars SQL that means what a reader takes it to mean.

Left to itself, Polars counts the time between two dates in microseconds, compares a date with a
number, wraps a sum of conditions round below zero, rounds decimals, and adds text by joining it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from htekit.data._column import Kind
from htekit.data._spelling import ISO_DATE
from htekit.data._tokens import MAX_LENGTH, Token, refusal
from htekit.errors import InputError

# A column of ones. Polars divides by a constant through its reciprocal, so that 49 / 49 < 1.
ONES = "ones"

_DAY = "86400000000e0"
_COMPARISONS = ("=", "==", "<>", "!=", "<", "<=", ">", ">=")
_CHOICES = ("least", "greatest", "coalesce", "ifnull", "nullif")
_TEXT_FUNCTIONS = ("concat", "left", "lower", "right", "substr", "trim", "upper")
_COUNTING_FUNCTIONS = ("left", "right", "substr", "round")
_CAST_KINDS: dict[str, Kind] = {
    "text": "text",
    "varchar": "text",
    "boolean": "boolean",
    "date": "date",
}


class _Value(NamedTuple):
    sql: str
    kind: Kind | None
    """None for NULL, and where the columns' kinds are not known yet."""
    constant: str | None = None
    """A number as it was written, for the places where Polars takes nothing else."""

    def among(self, kind: Kind | None) -> str:
        """Among text, 1 is "1" and not "1.0"."""
        return f"'{self.constant}'" if self.constant and kind == "text" else self.sql


def translate(text: str, tokens: Sequence[Token], kinds: Sequence[Kind | None]) -> str:
    """SQL in which the i-th mention of a column is `c{i}`, and is of the kind `kinds[i]`."""
    return _Parser(text, tokens, kinds).whole()


class _Parser:
    """Recursive descent, with a method for each level of precedence."""

    def __init__(self, text: str, tokens: Sequence[Token], kinds: Sequence[Kind | None]) -> None:
        self._text = text
        self._rest = [Token("end", ""), *reversed(tokens)]
        self._columns = enumerate(kinds)

    def whole(self) -> str:
        value = self._condition()
        if self._rest[-1].kind != "end":
            raise self._unexpected()
        return value.sql

    def _take(self, *signs: str) -> str:
        """The next sign or keyword if it is one of these, and else nothing."""
        token = self._rest[-1]
        return self._rest.pop().text if token.kind == "syntax" and token.text in signs else ""

    def _need(self, *signs: str) -> str:
        if not (sign := self._take(*signs)):
            raise self._unexpected()
        return sign

    def _unexpected(self, *, after_value: bool = True) -> InputError:
        token = self._rest[-1]
        if after_value and token.kind == "syntax" and token.text in _COMPARISONS:
            reason = "Comparisons do not chain. Write a range as x > 1 AND x < 5."
        elif after_value and token.kind not in ("syntax", "end"):
            reason = "An operator is missing. A name with spaces goes in double quotes."
        else:
            reason = "It is incomplete, or not Polars SQL."
        return refusal(self._text, reason)

    def _condition(self) -> _Value:
        value = self._negation()
        while sign := self._take("and", "or"):
            value = _Value(f"{value.sql} {sign} {self._negation().sql}", "boolean")
        return value

    def _negation(self) -> _Value:
        count = 0
        while self._take("not"):
            count += 1
        value = self._test()
        return _Value("not " * count + value.sql, "boolean") if count else value

    def _test(self) -> _Value:
        left = self._sum()
        sql = left.sql
        if sign := self._take(*_COMPARISONS):
            right = self._sum()
            if "null" in (left.sql, right.sql):
                raise refusal(self._text, "Nothing equals NULL. Write IS NULL or IS NOT NULL.")
            self._common([left, right])
            sql += f" {sign} {right.sql}"
        elif (negated := self._take("not")) or self._rest[-1].text != "is":
            word = (self._need if negated else self._take)("in", "between", "like", "ilike")
            if word:
                sql += f" {negated} {word} {self._tested_against(left, word)}"
        if self._take("is"):
            sql = f"({sql}) is {self._take('not')} {self._need('null', 'true', 'false')}"
        return left if sql == left.sql else _Value(sql, "boolean")

    def _tested_against(self, left: _Value, word: str) -> str:
        if word == "in":
            items = self._list()
            self._common([left, *items])
            return f"({', '.join(item.constant or item.sql for item in items)})"
        low = self._sum()
        if word != "between":
            return low.sql
        self._need("and")
        high = self._sum()
        self._common([left, low, high])
        return f"{low.sql} and {high.sql}"

    def _sum(self) -> _Value:
        return self._chain(lambda: self._chain(self._signed, "*", "/", "%"), "+", "-")

    def _chain(self, operand: Callable[[], _Value], *signs: str) -> _Value:
        value = operand()
        while sign := self._take(*signs):
            value = self._arithmetic(value, sign, operand())
        return value

    def _arithmetic(self, left: _Value, sign: str, right: _Value) -> _Value:
        if sign == "-" and left.kind == right.kind == "date":
            apart = f"{_double(_timestamp(left.sql))} - {_double(_timestamp(right.sql))}"
            return _Value(f"(({apart}) / {_each_row(_DAY)})", "number")
        if None in (left.kind, right.kind):
            return _Value(f"{left.sql} {sign} {right.sql}", None)
        if sign == "+" and right.kind == "date":
            left, right = right, left
        if sign in "+-" and left.kind == "date":
            moved = f"{_double(_timestamp(left.sql))} {sign} ({self._number(right)}) * {_DAY}"
            return _Value(_timestamp(f"cast({moved} as bigint)"), "date")
        second = _each_row(self._number(right)) if sign in "/%" else self._number(right)
        return _Value(f"{self._number(left)} {sign} {second}", "number")

    def _signed(self) -> _Value:
        signs = ""
        while sign := self._take("+", "-"):
            signs += sign
        value = self._atom()
        if not signs:
            return value
        minus = "- " * (signs.count("-") % 2)
        return _Value(
            minus + self._number(value), "number", value.constant and minus + value.constant
        )

    def _atom(self) -> _Value:
        if self._take("("):
            value = self._condition()
            self._need(")")
            return _Value(f"({value.sql})", value.kind)
        if self._take("case"):
            return self._case()
        if word := self._take("null", "true", "false"):
            return _Value(word, None if word == "null" else "boolean")
        if self._rest[-1].kind in ("syntax", "end"):
            raise self._unexpected(after_value=False)
        kind, text = self._rest.pop()
        if kind == "column":
            number, holds = next(self._columns)
            return _Value(f'"c{number}"', holds)
        if kind == "number":
            return _Value(_double(f"'{text}'"), "number", text)
        if kind == "function":
            return self._cast() if text == "cast" else self._call(text, self._list())
        if re.match(ISO_DATE, text):
            return _Value(_timestamp(f"'{text.replace('T', ' ')}'"), "date")
        return _Value("'" + text.lower().replace("'", "''") + "'", "text")

    def _list(self) -> list[_Value]:
        self._need("(")
        if self._take(")"):
            return []
        values = [self._condition()]
        while self._need(",", ")") == ",":
            values.append(self._condition())
        return values

    def _case(self) -> _Value:
        subject = [] if self._rest[-1] == ("syntax", "when") else [self._condition()]
        leads, results = [], []
        word = self._need("when")
        while word != "end":
            if word == "when":
                test = self._condition()
                self._common([*subject, test])
                word = f"when {test.sql} {self._need('then')}"
            leads.append(word)
            results.append(self._condition())
            word = self._need("end") if word == "else" else self._need("when", "else", "end")
        kind = self._common(results)
        branches = (f"{lead} {each.among(kind)}" for lead, each in zip(leads, results, strict=True))
        return _Value(" ".join(["case", *(each.sql for each in subject), *branches, "end"]), kind)

    def _cast(self) -> _Value:
        self._need("(")
        value = self._condition()
        self._need("as")
        if self._rest[-1].kind != "syntax":
            raise refusal(self._text, "Cast to DOUBLE, INTEGER, TEXT, BOOLEAN or DATE.")
        target = self._rest.pop().text
        self._need(")")
        kind = _CAST_KINDS.get(target, "number")
        if kind == "number" and value.kind == "date":
            raise self._date_as_number()
        sql = f"cast({value.sql} as {target})"
        return _Value(_double(sql) if kind == "number" else sql, kind)

    def _call(self, name: str, values: list[_Value]) -> _Value:
        if name == "mod" and len(values) == 2:
            return _Value(f"({self._arithmetic(values[0], '%', values[1]).sql})", "number")
        arguments = [value.sql for value in values]
        kind: Kind | None = "number"
        if name in (*_CHOICES, "if"):
            kind = self._common(values[name == "if" :])
        elif name in _TEXT_FUNCTIONS:
            kind = "text"
        elif name in ("starts_with", "ends_with"):
            kind = "boolean"
        elif name not in ("length", "date_part"):
            arguments = [self._number(value) for value in values]
        if kind == "text":
            arguments = [value.among(kind) for value in values]
        if name in _COUNTING_FUNCTIONS:
            arguments[1:] = [each.constant or f"cast({each.sql} as bigint)" for each in values[1:]]
        # All text is in lower case here, so that it compares in any case.
        sql = f"{'lower' if name == 'upper' else name}({', '.join(arguments)})"
        if name in ("least", "greatest"):
            # Polars would skip a missing argument.
            blank = " or ".join(f"({argument}) is null" for argument in arguments)
            sql = f"(case when {blank} then null else {sql} end)"
            if len(sql) > 10 * MAX_LENGTH:
                raise refusal(
                    self._text, "It nests least and greatest too deeply; make it a column."
                )
        return _Value(_double(sql) if kind == "number" else sql, kind)

    def _number(self, value: _Value) -> str:
        if value.kind == "date":
            raise self._date_as_number()
        if value.kind == "text":
            raise refusal(
                self._text,
                "It does arithmetic on text. Write numbers without quotes, count a word as "
                "(smoker = 'yes'), and join words with concat().",
            )
        return _double(value.sql) if value.kind == "boolean" else value.sql

    def _common(self, values: Sequence[_Value]) -> Kind | None:
        """The kind of values that are compared, or of which one is chosen."""
        kinds = {value.kind for value in values} - {None}
        if "date" in kinds and kinds & {"number", "boolean"}:
            raise self._date_as_number()
        widest_first: tuple[Kind, ...] = ("text", "date", "number", "boolean")
        return next((kind for kind in widest_first if kind in kinds), None)

    def _date_as_number(self) -> InputError:
        return refusal(
            self._text,
            "It takes a date for a number. Write a date in quotes, as '2024-12-31'; for a number, "
            "use date_part('year', entry), or one date minus another, which gives days.",
        )


def _double(sql: str) -> str:
    return f"cast({sql} as double)"


def _each_row(sql: str) -> str:
    return f'({sql} * "{ONES}")'


def _timestamp(sql: str) -> str:
    return f"cast({sql} as timestamp)"
