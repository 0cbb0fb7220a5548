# A folder that runs without Python. docs/install.md has the commands.
from pathlib import Path

from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
)

root = Path(SPECPATH).parents[1]
# Commands and the engine are imported by name, as are the models within transformers.
modules = [
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    for path in (root / "dvcapp").rglob("*.py")
]
modules += collect_submodules("chardet")  # its compiled parts hide their imports
modules += collect_submodules("transformers.models")  # `--model hf:` may name any of them
modules += collect_submodules("openai")  # it imports its parts on first use
# So does this. Its command line is not needed, and contacts the Hub when it is imported.
modules += collect_submodules("huggingface_hub", filter=lambda name: ".cli" not in name)
modules += ["num2words", "torchvision"]  # transformers imports them only if it finds them
modules += [f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf", "svg")]
files = [
    (root / "resources", "dvcapp/resources"),
    *collect_data_files("chardet"),
    *collect_data_files("kernels"),  # which transformers imports
    *collect_data_files("pycocoevalcap"),
    *collect_data_files("spellchecker", includes=["**/en.json.gz"]),
    # transformers looks its optional libraries up by their metadata.
    *copy_metadata("dvcapp", recursive=True),
]
# torchvision loads its operators from files that it does not import, and fails without them.
libraries = collect_dynamic_libs(
    "torchvision", search_patterns=["*.so", "*.dylib", "*.pyd", "*.dll"]
)
analysis = Analysis(
    [str(Path(SPECPATH) / "start.py")],
    pathex=[str(root)],
    binaries=libraries,
    datas=[(str(source), str(folder)) for source, folder in files],
    hiddenimports=modules,
    excludes=["datasets", "hypothesis", "IPython", "mypy", "pandas", "pytest", "ray", "tkinter"],
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="dvcapp")
COLLECT(program, analysis.binaries, analysis.datas, name="dvcapp")
