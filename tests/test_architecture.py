"""The import order of the packages."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import skseq

# A module may import only from its own layer, or from a later one.
LAYERS = (
    "sktime",
    "__init__",
    "datasets",
    "_plots",
    "_evaluation",
    "_pipeline",
    "_regressors",
    "_transformers",
    "_fitted",
    "_serialization",
    "_data",
    "_training",
    "_baselines",
    "_model",
    "_kernels",
    "_threads",
    "_parameters",
    "_arrays",
    "_typing",
)


def read_import_graph():
    """Map each module to the skseq modules that it imports, in function bodies too."""
    root = Path(skseq.__file__).parent
    paths = {
        ".".join(("skseq", *path.relative_to(root).with_suffix("").parts)): path
        for path in root.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                relative_name = "." * node.level + (node.module or "")
                parent = resolve_name(relative_name, module.rpartition(".")[0])
                children = {f"{parent}.{alias.name}" for alias in node.names}
                names |= children if children <= paths.keys() else {parent}
        graph[module] = {name if name in paths else f"{name}.__init__" for name in names} & set(
            paths
        )
    return graph


def get_layer_index(module):
    return LAYERS.index(module.split(".")[1])


def test_imports_follow_layer_order():
    graph = read_import_graph()
    assert "skseq._training.config" in graph["skseq._training.member"]
    upward_imports = [
        (module, imported)
        for module, imports in graph.items()
        for imported in imports
        if get_layer_index(imported) < get_layer_index(module)
    ]
    assert upward_imports == []


def test_sktime_adapter_imports_only_public_api():
    assert read_import_graph()["skseq.sktime"] == {"skseq.__init__"}


def test_import_graph_has_no_cycle():
    graph = read_import_graph()
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
