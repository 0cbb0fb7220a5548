"""Rules that keep the source readable, checked on its syntax trees."""

import ast
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAX_MODULES_PER_FOLDER = 20
BOOLEAN_FUNCTIONS = {"all", "any", "bool", "isinstance"}
SEQUENCE_LITERALS = ast.JoinedStr | ast.List | ast.Tuple | ast.ListComp
# The store's methods that change a project, and the only modules outside it that may call them.
WRITERS = {
    "workflows/editing.py": {
        "history.record",
        "history.record_many",
        "history.redo",
        "history.undo",
        "history.undo_lead_action",
        "videos.save",
    },
    "workflows/drafting/task.py": {"runs.add_draft", "runs.end", "runs.start"},
}


@cache
def syntax_trees(*folders):
    paths = sorted(path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in paths}


def all_code():
    return syntax_trees("dvcapp") | syntax_trees("tests", "benchmarks")


def last_name(node):
    """Return `c` for the expressions `c` and `a.b.c`."""
    return getattr(node, "id", None) or getattr(node, "attr", None)


def boolean_names(trees):
    """Return the names of the parameters, fields and functions that are only annotated `bool`."""
    annotations = defaultdict(set)
    for tree in trees:
        for node in ast.walk(tree):
            if isinstance(node, ast.arg) and node.annotation:
                annotations[node.arg].add(last_name(node.annotation))
            elif isinstance(node, ast.AnnAssign):
                annotations[last_name(node.target)].add(last_name(node.annotation))
            elif isinstance(node, ast.FunctionDef) and node.returns:
                annotations[node.name].add(last_name(node.returns))
    return {name for name, kinds in annotations.items() if kinds == {"bool"}} | BOOLEAN_FUNCTIONS


def is_boolean(node, names):
    if isinstance(node, ast.BoolOp):
        return any(is_boolean(value, names) for value in node.values)
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    if isinstance(node, ast.Call):
        return last_name(node.func) in names
    return isinstance(node, ast.Compare) or last_name(node) in names


def is_sequence_literal(node):
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str | bytes)
    return isinstance(node, SEQUENCE_LITERALS)


def boolean_products(tree, names):
    """Yield the line of each text, list or tuple that is multiplied by a boolean."""
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            for sequence, factor in ((node.left, node.right), (node.right, node.left)):
                if is_sequence_literal(sequence) and is_boolean(factor, names):
                    yield node.lineno


def loops_used_as_ifs(tree):
    """Yield the line of each `for` loop that always raises or returns on its first item."""
    for node in ast.walk(tree):
        if isinstance(node, ast.For) and isinstance(node.body[-1], ast.Raise | ast.Return):
            can_continue = any(isinstance(inner, ast.Continue) for inner in ast.walk(node))
            if not can_continue:
                yield node.lineno


def texts_without_encoding(tree):
    """Yield the line of each `read_text`, `write_text` or `path.open` that names no encoding."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            continue
        if any(keyword.arg == "encoding" for keyword in node.keywords):
            continue
        mode = getattr(node.args[0], "value", None) if node.args else "r"
        opens_text = node.func.attr == "open" and mode in ("r", "w", "a", "x")
        if opens_text or node.func.attr in ("read_text", "write_text"):
            yield node.lineno


def public_type_names(tree):
    """Yield the names of a module's classes and type aliases."""
    for node in tree.body:
        name = ""
        if isinstance(node, ast.ClassDef):
            name = node.name
        elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Call):
            name = last_name(node.targets[0]) or ""
        if name[:1].isupper() and not name.isupper():
            yield name


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ('"s" * (count > 1)', 1),
        ("(not done) * [item]", 1),
        ('def f(loud: bool): return f"{word}!" * loud', 1),
        ('"-" * width', 0),
        ("scores * (scores > 0)", 0),
    ],
)
def test_boolean_products_are_recognised(code, count):
    tree = ast.parse(code)
    assert len(list(boolean_products(tree, boolean_names([tree])))) == count


def test_a_loop_used_as_an_if_is_recognised():
    assert list(loops_used_as_ifs(ast.parse("for name in unknown: raise KeyError(name)"))) == [1]
    assert not list(loops_used_as_ifs(ast.parse("for x in xs:\n  if x: raise KeyError(x)")))


def test_nothing_multiplies_text_or_a_list_by_a_boolean():
    names = boolean_names(syntax_trees("dvcapp").values())
    trees = all_code().items()
    assert [f"{path}:{n}" for path, tree in trees for n in boolean_products(tree, names)] == []


def test_no_loop_stands_in_for_an_if():
    trees = all_code().items()
    assert [f"{path}:{line}" for path, tree in trees for line in loops_used_as_ifs(tree)] == []


def test_no_text_file_is_left_to_the_systems_encoding():
    """On Windows, that is not UTF-8."""
    example = 'p.read_text()\np.open("w")\np.open("rb")\np.write_text(t, encoding="utf-8")'
    assert list(texts_without_encoding(ast.parse(example))) == [1, 2]
    trees = syntax_trees("dvcapp").items()
    assert [f"{path}:{n}" for path, tree in trees for n in texts_without_encoding(tree)] == []


def test_no_public_type_name_is_defined_twice():
    paths_by_name = defaultdict(list)
    for path, tree in syntax_trees("dvcapp").items():
        for name in public_type_names(tree):
            paths_by_name[name].append(path)
    assert "Span" in paths_by_name
    assert {name: paths for name, paths in paths_by_name.items() if len(paths) > 1} == {}


def test_no_folder_holds_too_many_modules():
    counts = Counter(Path(path).parent.as_posix() for path in all_code())
    assert {folder: n for folder, n in counts.items() if n > MAX_MODULES_PER_FOLDER} == {}


def test_only_the_editing_layer_changes_a_project():
    watched = set().union(*WRITERS.values())
    calls_by_path = defaultdict(set)
    for path, tree in syntax_trees("dvcapp").items():
        if path.startswith("dvcapp/store/"):
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute):
                method = f"{last_name(node.value)}.{node.attr}"
                if method in watched:
                    calls_by_path[path.removeprefix("dvcapp/")].add(method)
    assert calls_by_path == WRITERS
