"""Arithmetic expressions. Operands of + and × can move."""

import math
import random
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from simor_lib.targets.forms import Meaning, Text, Unreadable, bag
from simor_lib.targets.layouts import Layout, Span, fixed, free, require_within

Notation = Literal["infix", "prefix", "postfix"]

MOST_TOKENS = 200
MOST_BITS = 10_000  # of a power that is worked out
POINTS = 3  # at which expressions with names are compared

_OPERATORS = {
    sign: operator
    for operator, signs in {"+": "+", "-": "- −", "*": "* × ·", "/": "/ ÷", "^": "^ **"}.items()
    for sign in signs.split()
}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_CLOSING = {"(": ")", "[": "]"}
_NUMBER = re.compile(r"-?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})")
_OPERAND = re.compile(rf"{_NUMBER.pattern}|(?:[^\W\d]|[#$])\w*")
_INFIX_TOKEN, _SPACED_TOKEN = re.compile(r"[\w#$.]+|\*\*|\S"), re.compile(r"\S+")


class _Node(NamedTuple):
    start: int
    end: int
    sign: str  # an operator, an operand's own text, or "(" around one operand
    operands: tuple["_Node", ...] = ()


Tokens = list[re.Match[str]]  # the next one comes last


def _operand(token: re.Match[str]) -> _Node:
    if not _OPERAND.fullmatch(token[0]):
        raise Unreadable(f"{token[0][:40]!r} is neither a number nor a name")
    return _Node(*token.span(), token[0])


def _polish(tokens: Tokens) -> _Node:
    """Read prefix notation, or postfix if the text is read from its end."""
    if (token := tokens.pop())[0] not in _OPERATORS:
        return _operand(token)
    left, right = sorted([_polish(tokens), _polish(tokens)])
    span = min(token.start(), left.start), max(token.end(), right.end)
    return _Node(*span, _OPERATORS[token[0]], (left, right))


def _infix(tokens: Tokens, least: int = 1) -> _Node:
    """Read as far as the operators bind at least so tightly."""
    if (token := tokens.pop())[0] in _CLOSING:
        inner, closing = _infix(tokens), tokens.pop()
        if closing[0] != _CLOSING[token[0]]:
            raise Unreadable("a bracket is never closed")
        node = _Node(token.start(), closing.end(), "(", (inner,))
    elif _OPERATORS.get(token[0]) == "-":
        inner = _infix(tokens, _BINDING["^"])
        node = _Node(token.start(), inner.end, "-", (inner,))
    else:
        node = _operand(token)
    while tokens and (sign := _OPERATORS.get(tokens[-1][0])) and _BINDING[sign] >= least:
        tokens.pop()
        right = _infix(tokens, _BINDING[sign] + (sign != "^"))
        node = _Node(node.start, right.end, sign, (node, right))
    return node


def _chain(node: _Node, sign: str) -> list[_Node]:
    if node.sign != sign:
        return [node]
    return [one for operand in node.operands for one in _chain(operand, sign)]


def _span(text: str, node: _Node) -> Span:
    if node.sign in ("+", "*"):
        inner = [free(text, [_span(text, one) for one in _chain(node, node.sign)])]
    else:
        inner = [_span(text, one) for one in node.operands]
    return fixed(text, node.start, node.end, inner)


def _unknown(*what: object) -> Fraction:
    """Give an unknown a large number. Unequal expressions all but never agree on such."""
    return Fraction(random.Random(repr(what)).getrandbits(61) + 2)


def _spelt(value: Fraction) -> str:
    return f"{value.numerator:x}/{value.denominator:x}"  # Python limits the digits of decimals


def _value(node: _Node, point: int) -> Fraction:
    match node.sign, [_value(one, point) for one in node.operands]:
        case text, []:
            return Fraction(text) if _NUMBER.fullmatch(text) else _unknown(text, point)
        case sign, [only]:
            return -only if sign == "-" else only
        case "^", [base, power]:
            bits = math.prod(base.as_integer_ratio()).bit_length() * abs(power)
            is_exact = power.denominator == 1 and bits <= MOST_BITS
            return base ** int(power) if is_exact else _unknown(_spelt(base), _spelt(power))
        case "+" | "-" as sign, [left, right]:
            return left + right if sign == "+" else left - right
        case sign, operands:
            return operands[0] * operands[1] if sign == "*" else operands[0] / operands[1]


def _terms(node: _Node, plus: str, minus: str) -> list[Meaning]:
    """List the terms of a sum or a product, with their signs. Brackets enclose one term."""
    if node.sign not in (plus, minus) or len(node.operands) < 2:
        return [(plus, _as_written(node))]
    left, right = node.operands
    last = _terms(right, plus, minus) if node.sign == plus else [(minus, _as_written(right))]
    return _terms(left, plus, minus) + last


def _as_written(node: _Node) -> Meaning:
    for signs in (("+", "-"), ("*", "/")):
        if node.sign in signs and len(node.operands) == 2:
            return (bag(_terms(node, *signs)),)
    return (node.sign, *map(_as_written, node.operands))


@dataclass(frozen=True)
class Expression(Text):
    """A target is an expression, or an equation. An answer has the same terms, in any order."""

    notation: Notation = "infix"
    name = "arithmetic"

    def _sides(self, text: str) -> list[_Node]:
        is_infix = self.notation == "infix"
        tokens = list((_INFIX_TOKEN if is_infix else _SPACED_TOKEN).finditer(text))
        require_within(MOST_TOKENS, len(tokens), "numbers, names and signs", text)
        sides: list[Tokens] = [[]]
        for token in tokens:
            sides.append([]) if token[0] == "=" else sides[-1].append(token)
        stacks = sides if self.notation == "postfix" else [side[::-1] for side in sides]
        try:
            nodes = [_infix(side) if is_infix else _polish(side) for side in stacks]
        except IndexError:
            raise Unreadable(f"the expression ends too soon: {text[:200]!r}") from None
        if any(stacks):
            raise Unreadable(f"not one expression in {self.notation} notation: {text[:200]!r}")
        return nodes

    def layout(self, text: str) -> Layout:
        return fixed(text, 0, len(text), [_span(text, side) for side in self._sides(text)]).layout

    def meaning(self, text: str) -> Meaning:
        return tuple(map(_as_written, self._sides(text)))


@dataclass(frozen=True)
class Arithmetic(Expression):
    """An answer has the same value, by exact arithmetic. Names stand for any numbers."""

    def meaning(self, text: str) -> Meaning:
        try:
            values = [_value(side, point) for side in self._sides(text) for point in range(POINTS)]
        except ZeroDivisionError:
            raise Unreadable(f"it divides by zero: {text[:200]!r}") from None
        return tuple(map(_spelt, values))
