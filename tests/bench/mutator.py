"""Makes every small change of some kinds to a solution's text, whatever it would do."""

import ast
import copy
from typing import NamedTuple

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.BitAnd: [ast.BitOr],
}
COMPARISONS = {
    ast.Lt: [ast.LtE, ast.NotEq],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.LtE],
}
FUNCTIONS = {
    "max": "min",
    "amax": "amin",
    "maximum": "minimum",
    "minimum": "maximum",
    "clamp_min": "clamp_max",
    "clamp_max": "clamp_min",
    "exp": "exp2",
    "log": "log2",
    "log1p": "log",
    "sqrt": "rsqrt",
    "rsqrt": "sqrt",
    "mean": "sum",
    "sigmoid": "tanh",
    "tanh": "sigmoid",
    "zeros_like": "empty_like",
    "zeros": "empty",
}


class Mutant(NamedTuple):
    kind: str
    change: str
    text: str


def _like(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _parsed(text):
    return ast.parse(text, mode="eval").body


def _is_size(name):
    return len(name) == 1 and name.isupper()


def _of_constant(value):
    if type(value) is int:
        return [value + 1, value - 1]
    if type(value) is float:
        return [value * 1.01, value * 10, float(f"{value:.3g}"), 0.0 if value else 1.0]
    return ["0"] if value == "inf" else []


def _of_call(node):
    name = getattr(node.func, "attr", "")
    if name in FUNCTIONS:
        yield "function", _like(node, func=_like(node.func, attr=FUNCTIONS[name]))
    if name == "cdiv":
        yield "bound", ast.BinOp(node.args[0], ast.FloorDiv(), node.args[1])
    if name == "next_power_of_2":
        yield from (("bound", _parsed(f"min({ast.unparse(node)}, {n})")) for n in (256, 1024))
    if name in ("abs", "maximum", "minimum"):
        yield "term", node.args[0]
    if name in ("clamp_min", "clamp_max", "masked_fill", "to"):
        yield "precision" if name == "to" else "term", node.func.value
    if name == "where":
        yield from (("mask", branch) for branch in node.args[1:])
    given = {keyword.arg: keyword for keyword in node.keywords}
    if "mask" in given:
        yield "mask", _like(node, keywords=[])
    if "other" in given:
        for other in ("0.0", "1.0", "-1e4"):
            yield (
                "mask",
                _like(node, keywords=[given["mask"], ast.keyword("other", _parsed(other))]),
            )


def _of_statement(node, library):
    yield "statement", ast.Pass()
    if isinstance(node, ast.AugAssign):
        yield "statement", ast.Assign([node.target], node.value, lineno=0)
    if isinstance(node.value, ast.BinOp | ast.Call):
        rounded = f"({ast.unparse(node.value)}).to({library}.float16).to({library}.float32)"
        yield "precision", _like(node, value=_parsed(rounded))


def _changes(node, names, library):
    """Kinds, and what may stand in the node's place. `names` are its function's."""
    if isinstance(node, ast.BinOp | ast.AugAssign):
        yield from (("operator", _like(node, op=op())) for op in OPERATORS.get(type(node.op), []))
    if isinstance(node, ast.BinOp):
        kind = "mask" if isinstance(node.op, ast.BitAnd) else "term"
        yield from ((kind, side) for side in (node.left, node.right))
    elif isinstance(node, ast.UnaryOp):
        yield "operator", node.operand
    elif isinstance(node, ast.Compare):
        for op in COMPARISONS.get(type(node.ops[0]), []):
            yield "bound", _like(node, ops=[op()])
        less = ast.BinOp(node.comparators[0], ast.Sub(), ast.Constant(1))
        yield "bound", _like(node, comparators=[less])
    elif isinstance(node, ast.Constant):
        yield from (("constant", ast.Constant(value)) for value in _of_constant(node.value))
    elif isinstance(node, ast.Call):
        yield from _of_call(node)
    elif isinstance(node, ast.Attribute) and node.attr == "float32":
        yield "precision", _like(node, attr="float16")
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        for other in names:
            if all(_is_size(n) or n.startswith("stride") for n in (node.id, other)):
                yield "stride", ast.Name(other)
    elif isinstance(node, ast.Assign | ast.AugAssign):
        yield from _of_statement(node, library)


def _places(parent):
    """Each node under it, and a function that puts another in its place."""
    for field, value in ast.iter_fields(parent):
        holder, keys = (
            (value, range(len(value))) if type(value) is list else (vars(parent), [field])
        )
        for key in keys:
            if isinstance(node := holder[key], ast.AST):
                yield node, lambda new, holder=holder, key=key: holder.__setitem__(key, new)
                yield from _places(node)


def mutants(text):
    """Of its kernels and its `forward`. No two are alike."""
    tree = ast.parse(text)
    found = {ast.unparse(tree): None}
    for function in ast.walk(tree):
        if not isinstance(function, ast.FunctionDef) or function.name == "__init__":
            continue
        names = sorted({node.id for node in ast.walk(function) if isinstance(node, ast.Name)})
        library = "tl" if function.decorator_list else "torch"
        for node, put in list(_places(function)):
            for kind, new in _changes(node, names, library):
                change = f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(new)}"
                put(new)
                changed = ast.unparse(tree)
                put(node)
                found.setdefault(changed, Mutant(kind, change, changed + "\n"))
    return list(filter(None, found.values()))
