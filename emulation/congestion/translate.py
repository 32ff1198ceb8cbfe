"""Turns QLCC's sender from Python into C, so that the simulator and the kernel run one source.

It knows only the whole-number Python that the sender uses, and refuses anything else.
"""

import ast
import inspect
from collections.abc import Mapping, Sequence
from types import ModuleType

import numpy as np

PRELUDE = """
static __always_inline __s64 min(__s64 a, __s64 b) { return a < b ? a : b; }
static __always_inline __s64 max(__s64 a, __s64 b) { return a > b ? a : b; }
static __always_inline __s64 absolute(__s64 a) { return a < 0 ? -a : a; }
/* Python's //, for b > 0. BPF divides only unsigned numbers. */
static __always_inline __s64 divide(__s64 a, __u64 b) { return a < 0 ? ~(~a / b) : a / b; }
/* The verifier must see an index checked in the very register that is then used. */
#define AT(array, index) ({ __u64 i_ = (index); asm volatile("" : "+r"(i_)); \\
    i_ < sizeof(array) / 8 ? (array)[i_] : 0; })
"""

OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.USub: "-",
    ast.Not: "!",
    ast.And: "&&",
    ast.Or: "||",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def translate(modules: Sequence[ModuleType], records: Mapping[str, np.dtype]) -> str:
    """C for modules' whole-number constants and functions, and for the records that they take."""
    tree = ast.parse("\n".join(map(inspect.getsource, modules)))
    names = {name: value for module in modules for name, value in vars(module).items()}
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    return "\n".join(
        [
            PRELUDE,
            *(f"#define {k} {v}LL" for k, v in names.items() if isinstance(v, int)),
            *(_struct(name, dtype) for name, dtype in records.items()),
            *(f"{_signature(function)};" for function in functions),
            *map(_function, functions),
        ]
    )


def _struct(name: str, dtype: np.dtype) -> str:
    fields = (field + "".join(f"[{n}]" for n in dtype[field].shape) for field in dtype.names or ())
    return f"struct {name} {{ __s64 {', '.join(fields)}; }};"


def _kinds(function: ast.FunctionDef) -> dict[str, str]:
    return {each.arg: ast.unparse(each.annotation or each) for each in function.args.args}


def _signature(function: ast.FunctionDef) -> str:
    """Functions are global, which the verifier checks once each rather than once for each path."""
    arguments = (
        f"__s64 {name}" if kind == "int" else f"struct {kind} *{name}"
        for name, kind in _kinds(function).items()
    )
    return f"__noinline __s64 {function.name}({', '.join(arguments)})"


def _function(function: ast.FunctionDef) -> str:
    kinds = _kinds(function)
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return "\n".join(
        [
            f"{_signature(function)} {{",
            *(f"if (!{name}) return 0;" for name, kind in kinds.items() if kind != "int"),
            *(f"__s64 {name} = 0;" for name in sorted(assigned - set(kinds))),
            _block(function.body),
            "}",
        ]
    )


def _block(statements: list[ast.stmt]) -> str:
    return "\n".join(map(_statement, statements))


def _statement(node: ast.stmt) -> str:
    match node:
        case ast.Expr(ast.Constant(str())):
            return ""
        case ast.Expr(value):
            return f"{_value(value)};"
        case ast.Return(ast.expr() as value):
            return f"return {_value(value)};"
        case ast.Assign(targets, value):
            return " = ".join(map(_value, [*targets, value])) + ";"
        case ast.AugAssign(target, operator, value):
            return f"{_value(target)} = {_value(ast.BinOp(target, operator, value))};"
        case ast.If(test, body, otherwise):
            return f"if ({_value(test)}) {{\n{_block(body)}\n}} else {{\n{_block(otherwise)}\n}}"
        case ast.For(ast.Name(i), ast.Call(ast.Name("range"), [count]), body, []):
            return f"for ({i} = 0; {i} < {_value(count)}; {i}++) {{\n{_block(body)}\n}}"
    raise NotImplementedError(f"line {node.lineno}: no C for {ast.unparse(node)}")


def _value(node: ast.expr) -> str:
    match node:
        case ast.Constant(int(number)):
            return f"{number:d}LL"
        case ast.Name(name):
            return "absolute" if name == "abs" else name
        case ast.Attribute(ast.Name(record), field):
            return f"{record}->{field}"
        case ast.Subscript(array, index):
            return f"AT({_value(array)}, {_value(index)})"
        case ast.Call(function, arguments, []):
            return f"{_value(function)}({', '.join(map(_value, arguments))})"
        case ast.IfExp(test, then, otherwise):
            return f"({_value(test)} ? {_value(then)} : {_value(otherwise)})"
        case ast.BinOp(left, ast.FloorDiv(), right):
            return f"divide({_value(left)}, {_value(right)})"
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
            return f"({_value(left)} {OPERATORS[type(op)]} {_value(right)})"
        case ast.BoolOp(op, values):
            return "(" + f" {OPERATORS[type(op)]} ".join(map(_value, values)) + ")"
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return f"({OPERATORS[type(op)]}{_value(operand)})"
    raise NotImplementedError(f"no C for {ast.unparse(node)}")
