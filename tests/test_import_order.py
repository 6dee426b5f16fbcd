"""Imports and includes run one way, as docs/architecture.md lays out."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CPP = [
    "base",
    "kernels",
    "signal",
    "echo",
    "reservoir",
    "storage",
    "neural",
    "text",
    "whisper",
    "decision",
    "vad",
    "tone",
    "kws",
    "speakers",
    "listening",
    "learning",
    "asr",
    "c",
]
PYTHON = [
    "base",
    "audio",
    "transcription",
    "listening",
    "learning",
    "recording",
    "corpus",
    "training",
    "estimators",
    "asr",
    "evaluation",
    "study",
    "studio",
    "cli",
]


def includes(path):
    return re.findall(r'#include ["<]([^">]+)', path.read_text(encoding="utf-8"))


def test_includes_run_one_way():
    uses = {
        (path.relative_to(ROOT / "cpp/src").parts[0], name.split("/")[0])
        for path in (ROOT / "cpp/src").rglob("*.?pp")
        for name in includes(path)
        if name.split("/")[0] in CPP
    }
    assert ("listening", "signal") in uses
    assert [(user, used) for user, used in uses if CPP.index(used) > CPP.index(user)] == []
    assert not uses & {("asr", "listening"), ("kws", "tone"), ("speakers", "kws")}


def test_public_headers_need_only_each_other_and_the_standard_library():
    names = [name for path in (ROOT / "cpp/include/yeanay").iterdir() for name in includes(path)]
    assert {name.split("/")[0] for name in names if "/" in name} == {"yeanay"}


def test_only_the_kernels_know_about_instruction_sets():
    marks = re.compile(r"__AVX|__SSE|__aarch64__|__x86_64__|intrin\.h|arm_neon")
    sources = (ROOT / "cpp/src").rglob("*.?pp")
    assert {path.parent.name for path in sources if marks.search(path.read_text("utf-8"))} == {
        "kernels"
    }


def iter_imported_names(path):
    """Yields dotted names, including those imported in functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def build_import_graph(package):
    """Maps each module of `package` to the modules of that package that it imports."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    paths = {module.removesuffix(".__init__"): path for module, path in paths.items()}

    def resolve_module(name):
        """In `from a import b`, b is either a module or a name defined in a."""
        return name if name in paths else name.rpartition(".")[0]

    return {
        module: set(map(resolve_module, iter_imported_names(path))) & paths.keys()
        for module, path in paths.items()
    }


def find_cycle(graph):
    """Returns the modules of one cycle, with the first repeated at the end, or an empty list."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_python_layers_import_only_earlier_layers():
    dependencies = {
        (importer.split(".")[1], imported.split(".")[1])
        for importer, modules in build_import_graph(ROOT / "python/yeanay").items()
        for imported in modules
        if "." in importer and "." in imported
    }
    layers = {path.parent.name for path in (ROOT / "python/yeanay").glob("*/*.py")}
    assert layers == set(PYTHON)
    assert ("cli", "listening") in dependencies
    assert [
        (importer, imported)
        for importer, imported in dependencies
        if {importer, imported} <= layers and PYTHON.index(imported) > PYTHON.index(importer)
    ] == []


def test_python_modules_have_no_import_cycle():
    graph = build_import_graph(ROOT / "python/yeanay")
    assert {"yeanay._core", "yeanay.listening.event"} <= graph["yeanay.listening.model"]
    assert find_cycle(graph) == []


@pytest.mark.parametrize(
    "source",
    [
        "import package.first",
        "from package import first",
        "if TYPE_CHECKING:\n    from package.first import Name",
        "def load():\n    from package.first import Name",
    ],
)
def test_a_cycle_is_detected_for_each_form_of_import(source, tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "first.py").write_text("from package.second import Name")
    (package / "second.py").write_text(source)
    assert set(find_cycle(build_import_graph(package))) == {"package.first", "package.second"}
