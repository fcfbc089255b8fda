"""A scenario's labels in words, for headings and legends."""

from __future__ import annotations

from collections.abc import Iterable

_NAMES = {
    "n": "Patients",
    "auc": "C-statistic",
    "harm_level": "Harm",
    "allocation": "Share treated",
    "normal": "Normal covariates",
    "binary": "Binary covariates",
}
_WORDS: dict[tuple[str, object], str] = {
    ("effect", "absent"): "no effect",
    ("harm_level", "none"): "no harm",
    ("harm", 0): "no harm",
    ("shape", "constant"): "constant relative effect",
    ("shape", "linear-moderate"): "moderate linear deviation",
    ("shape", "linear-strong"): "strong linear deviation",
    ("shape", "quadratic-moderate"): "moderate quadratic deviation",
    ("shape", "quadratic-strong"): "strong quadratic deviation",
    ("shape", "non-monotonic"): "non-monotonic benefit",
    **{
        ("shape", prefix + kind): f"{kind} {prefix.replace('-', ' ')}interactions"
        for prefix in ("", "negative-")
        for kind in ("weak", "mixed", "strong", "combined")
    },
}
_NUMBERS = {
    "n": "{:,} patients",
    "normal": "{} normal covariates",
    "binary": "{} binary covariates",
}


def name_of(label: str) -> str:
    """A label's name as the title of an axis or a menu."""
    return _NAMES.get(label) or heading([label.replace("_", " ")])


def text_of(value: object) -> str:
    """A label's value by itself."""
    if value is None:
        return "(not set)"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def phrase(label: str, value: object) -> str:
    """A label's value with its name, such as "strong harm" or "odds ratio 0.8"."""
    name = _NAMES.get(label, "").lower() or label.replace("_", " ")
    if isinstance(value, bool):
        return f"{'with' if value else 'without'} {name}"
    if isinstance(value, str | int | float) and (words := _WORDS.get((label, value))):
        return words
    if isinstance(value, str):
        return f"{value} {name}"
    if isinstance(value, int) and label in _NUMBERS:
        return _NUMBERS[label].format(value)
    return f"{name} {text_of(value)}"


def heading(phrases: Iterable[str]) -> str:
    text = ", ".join(phrases)
    return text[:1].upper() + text[1:]
