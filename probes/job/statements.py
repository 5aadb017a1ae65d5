"""The imports in one file that its program can't do without."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Iterable, NamedTuple

_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
# An import under such a condition is for another system, or for a package that the program has looked for.
_LOOKS_AROUND = re.compile(
    r"TYPE_CHECKING|platform|version_info|find_spec|(?i:availab|installed|(^|[._])(has|have)_|_found)|\bos\.name"
)
_RUNS_OTHER_CODE = re.compile(r"runpy\.|pytest\.main|exec$|__import__$|importlib\.import_")
_IS_LINUX = re.compile(r"(?!.*(Not|BoolOp)).*'[Ll]inux'.*")
_STARTS_A_PROGRAM = re.compile(r"subprocess\.|os\.(system|exec|spawn|popen)")
_MAY_BE_PYTHON = re.compile(r"python|\.py\b|\.sh\b|run\b|launch")


class Import(NamedTuple):
    module: str  # With leading dots if it is relative.
    names: list[str]
    line: int
    is_at_top: bool  # Whether it is outside all functions.


class Statements(ast.NodeVisitor):
    """Raises SyntaxError or ValueError if the source is not Python."""

    def __init__(self, source: str | bytes, is_main: bool = False) -> None:
        self.imports: list[Import] = []
        self.uses: set[str] = set()  # Such as torch.compile.
        self.path_hints: list[str] | None = None  # If it changes sys.path: the strings that it uses for that.
        self.runs_other_code = False
        self._is_main, self._depth = is_main, 0
        self._aliases: dict[str, str] = {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._visit_all(ast.parse(source).body)

    def _visit_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.visit(node)
            if (
                isinstance(node, ast.If)
                and isinstance(node.body[-1], ast.Return)
                and self._looks_around(node)
            ):
                break

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.expr):  # A long sum nests deeper than Python can recurse.
            for each in ast.walk(node):
                self._note(each)
        else:
            is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
            self._depth += is_function
            self._visit_all(ast.iter_child_nodes(node))
            self._depth -= is_function

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            first = alias.name.partition(".")[0]
            self._aliases[alias.asname or first] = alias.name if alias.asname else first
            self._add(alias.name, [], node.lineno)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self._aliases.update((each.asname or each.name, f"{node.module}.{each.name}") for each in node.names)
        names = [each.name for each in node.names if each.name != "*"]
        self._add("." * node.level + (node.module or ""), names, node.lineno)

    def _add(self, module: str, names: list[str], line: int) -> None:
        self.imports.append(Import(module, names, line, not self._depth))

    def visit_Try(self, node: ast.Try) -> None:
        catching = [each for each in node.handlers if not each.type or _mentions(each.type, _CATCHES_IMPORTS)]
        has_fallback = catching and not self._gives_up(catching[0].body)
        self._visit_all(node.finalbody if has_fallback else [*node.body, *node.orelse, *node.finalbody])

    def _gives_up(self, handler: list[ast.stmt]) -> bool:
        last = handler[-1]
        call = last.value.func if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) else None
        return isinstance(last, ast.Raise) or self._dotted(call).endswith(("exit", "quit"))

    def visit_With(self, node: ast.With) -> None:
        guards = (each.context_expr for each in node.items if _mentions(each, {"suppress"}))
        if not any(_mentions(each, _CATCHES_IMPORTS) for each in guards):
            self.generic_visit(node)

    def visit_If(self, node: ast.If) -> None:
        if _mentions(node.test, {"__name__"}) and not self._is_main:
            self._visit_all(node.orelse)
        elif not self._looks_around(node):
            self.generic_visit(node)
        elif _IS_LINUX.fullmatch(ast.dump(node.test)):
            self._visit_all(node.body)

    def _looks_around(self, node: ast.If) -> bool:
        names = (self._dotted(each) for each in ast.walk(node.test))
        return any(_LOOKS_AROUND.search(name) for name in names if "cuda" not in name)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, (ast.Attribute, ast.Name)):
            self.uses.add(".".join(self._dotted(node).split(".")[:2]))
        if not isinstance(node, ast.Call):
            return
        function = self._dotted(node.func)
        strings = [
            each.value
            for each in ast.walk(node)
            if isinstance(each, ast.Constant) and type(each.value) is str
        ]
        is_literal = len(node.args) == 1 and isinstance(node.args[0], ast.Constant) and not node.keywords
        if function in ("importlib.import_module", "__import__") and is_literal and strings:
            self._add(strings[0], [], node.lineno)
        elif function.startswith(("sys.path.", "site.addsitedir")):
            self.path_hints = [*(self.path_hints or ()), *strings]
        elif _RUNS_OTHER_CODE.match(function):
            self.runs_other_code = True
        elif _STARTS_A_PROGRAM.match(function):
            command = " ".join(strings)
            self.runs_other_code |= (
                not command or bool(_MAY_BE_PYTHON.search(command)) or _mentions(node, {"executable"})
            )

    def _dotted(self, node: ast.AST | None) -> str:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        return (
            ".".join([self._aliases.get(node.id, node.id), *attributes]) if isinstance(node, ast.Name) else ""
        )


def _mentions(node: ast.AST, names: set[str]) -> bool:
    return any(getattr(each, "id", getattr(each, "attr", None)) in names for each in ast.walk(node))
