"""Finds functions and tests in source text, with tree-sitter. Each language is one row of data."""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module

from tree_sitter import Language, Node, Parser, Query, QueryCursor


@dataclass(frozen=True, kw_only=True)
class Grammar:
    endings: tuple[str, ...]
    module: str
    loader: str = "language"
    # A query that captures @name, @body, and the whole as @function or, if it is no more, @test.
    functions: str
    public: str  # Matches the text of a function that code outside the project may call.
    leading: tuple[str, ...] = ()  # The kinds of node before a function that belong to it.


_HOLDS_THE_TOP = (
    *("module", "program", "source_file", "decorated_definition", "export_statement"),
    *("lexical_declaration", "variable_declaration", "expression_statement"),
)
_NAMELESS = "[(arrow_function body: (_) @body) (function_expression body: (_) @body)]"
_JAVASCRIPT = Grammar(
    endings=(".js", ".mjs", ".cjs", ".jsx"),
    module="tree_sitter_javascript",
    public=r"\s*(export\b|(module\.)?exports\.)",
    functions=f"""
        (function_declaration name: (_) @name body: (_) @body) @function
        (generator_function_declaration name: (_) @name body: (_) @body) @function
        (method_definition name: (_) @name body: (_) @body) @function
        (variable_declarator name: (identifier) @name value: {_NAMELESS}) @function
        (assignment_expression
            left: (member_expression property: (_) @name) right: {_NAMELESS}) @function
        (call_expression function: (_) @call
            (#match? @call "^(it|test)($|[.](skip|only|each|concurrent))")
            arguments: (arguments . [(string) (template_string)] @name {_NAMELESS})) @test
    """,
)
_TYPESCRIPT = replace(_JAVASCRIPT, module="tree_sitter_typescript")
GRAMMARS = (
    Grammar(
        endings=(".py",),
        module="tree_sitter_python",
        functions="(function_definition name: (_) @name body: (_) @body) @function",
        public=r"\s*(@|(async )?def (?!_)|(async )?def \w+_\()",
        leading=("decorator",),
    ),
    _JAVASCRIPT,
    replace(_TYPESCRIPT, endings=(".ts", ".mts", ".cts"), loader="language_typescript"),
    replace(_TYPESCRIPT, endings=(".tsx",), loader="language_tsx"),
    Grammar(
        endings=(".go",),
        module="tree_sitter_go",
        public=r"func (\(|[A-Z]|init\(|main\()",
        functions="""
            (function_declaration name: (_) @name body: (_) @body) @function
            (method_declaration name: (_) @name body: (_) @body) @function
        """,
    ),
    Grammar(
        endings=(".rs",),
        module="tree_sitter_rust",
        functions="(function_item name: (_) @name body: (_) @body) @function",
        public=r"\s*(#|pub |fn main\()",
        leading=("attribute_item",),
    ),
)


@dataclass(frozen=True, slots=True)
class Function:
    name: str  # Of a JavaScript test, its title.
    start: int  # In bytes, with its decorators or attributes.
    node: Node
    body: Node
    is_call: bool  # It is a JavaScript test, which is a call and no definition.

    @property
    def line(self) -> int:
        return self.node.start_point[0] + 1

    @property
    def outer(self) -> list[Node]:
        """The nodes that hold the function, the nearest first."""
        found = [self.node]
        while parent := found[-1].parent:
            found.append(parent)
        return found[1:]

    @property
    def is_at_the_top(self) -> bool:
        """Whether it lies in no class, block or other function."""
        is_method = self.node.type == "method_declaration"  # Go writes these at the top.
        return not is_method and all(node.type in _HOLDS_THE_TOP for node in self.outer)

    @property
    def statements(self) -> list[Node]:
        """What its body holds, without comments and a docstring."""
        if not self.body.type.endswith("block"):
            return [self.body]
        found = [node for node in self.body.named_children if "comment" not in node.type]
        has_docstring = found and [node.type for node in found[0].children] == ["string"]
        return found[1:] if has_docstring else found

    @property
    def is_test(self) -> bool:
        """Whether it is a test by its own form, wherever its file lies."""
        attributes = (node.prev_named_sibling for node in [self.node, *self.outer])
        return self.is_call or any(
            node and re.match(rb"#\[(cfg\(test|[\w:]*test)\b", node.text or b"")
            for node in attributes
        )


def grammar_of(path: str) -> Grammar | None:
    return next((grammar for grammar in GRAMMARS if path.endswith(grammar.endings)), None)


@cache
def _tools(grammar: Grammar) -> tuple[Parser, Query]:
    language = Language(getattr(import_module(grammar.module), grammar.loader)())
    return Parser(language), Query(language, grammar.functions)


@lru_cache(128)
def functions_in(path: str, source: bytes) -> list[Function]:
    """The functions and tests of a file, in their order. None in a language that has no row."""
    if not (grammar := grammar_of(path)):
        return []
    parser, query = _tools(grammar)
    found = []
    for __, captured in QueryCursor(query).matches(parser.parse(source).root_node):
        is_call = "test" in captured
        first = node = captured["test" if is_call else "function"][0]
        while first.prev_named_sibling and first.prev_named_sibling.type in grammar.leading:
            first = first.prev_named_sibling
        name = (captured["name"][0].text or b"").decode(errors="replace")
        name = name[1:-1] if is_call else name
        found.append(Function(name, first.start_byte, node, captured["body"][0], is_call))
    return sorted(found, key=lambda function: function.start)
