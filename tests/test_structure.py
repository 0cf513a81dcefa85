"""Rules for the source as a whole. The layers are in pyproject.toml."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import nidsmith


def test_no_module_imports_itself_through_others():
    """Imports inside functions count too. A circle raises CycleError, which names it."""
    graph = grimp.build_graph("nidsmith", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("nidsmith.errors") < order.index("nidsmith.cli.main")


def test_no_class_name_occurs_twice():
    trees = [ast.parse(path.read_bytes()) for path in Path(nidsmith.__file__).parent.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert names["Flows"] == 1
    assert [name for name, count in names.items() if count > 1] == []
