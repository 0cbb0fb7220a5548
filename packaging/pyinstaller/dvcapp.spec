# A folder that runs without Python. docs/install.md has the commands.
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

root = Path(SPECPATH).parents[1]
# Commands and the engine are imported by name, as are the models within transformers.
modules = [
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    for path in (root / "dvcapp").rglob("*.py")
]
modules += collect_submodules("chardet")  # its compiled parts hide their imports
modules += collect_submodules("transformers.models")  # `--model hf:` may name any of them
modules += collect_submodules("openai")  # it imports its parts on first use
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
analysis = Analysis(
    [str(Path(SPECPATH) / "start.py")],
    pathex=[str(root)],
    datas=[(str(source), str(folder)) for source, folder in files],
    hiddenimports=modules,
    excludes=["datasets", "hypothesis", "mypy", "pandas", "pytest", "ray", "tkinter"],
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="dvcapp")
COLLECT(program, analysis.binaries, analysis.datas, name="dvcapp")
