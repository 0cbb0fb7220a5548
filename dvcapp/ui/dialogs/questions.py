"""Standard Qt dialogs that each ask one question.

If the user cancels, a function returns None, or an empty list where it returns a list.
"""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from dvcapp.core.dataset import VIDEO_SUFFIXES
from dvcapp.store.project import PROJECT_SUFFIX
from dvcapp.system import paths
from dvcapp.system.files import safe_file_name

_FIGURE_SUFFIXES = {"PDF (*.pdf)": ".pdf", "SVG (*.svg)": ".svg", "PNG (*.png)": ".png"}


def ask_files(parent: QWidget, *, projects: bool) -> list[Path]:
    """Ask for videos and, with `projects`, project files too."""
    if projects:
        suffixes = [*VIDEO_SUFFIXES, PROJECT_SUFFIX]
        return _ask_existing_files(parent, "Open", "Videos and projects", suffixes)
    return _ask_existing_files(parent, "Open", "Videos", VIDEO_SUFFIXES)


def ask_annotations(parent: QWidget) -> list[Path]:
    from dvcapp.formats.registry import readable_suffixes  # it would slow the window's start

    return _ask_existing_files(parent, "Import captions", "Annotations", readable_suffixes())


def ask_returned_packages(parent: QWidget) -> list[Path]:
    return _ask_existing_files(parent, "Merge returned packages", "Projects", [PROJECT_SUFFIX])


def _ask_existing_files(
    parent: QWidget, title: str, description: str, suffixes: Sequence[str]
) -> list[Path]:
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    filters = f"{description} ({patterns});;All files (*)"
    names, _ = QFileDialog.getOpenFileNames(parent, title, "", filters)
    return [Path(name) for name in names]


def ask_folder(
    parent: QWidget, title: str = "Choose a folder of videos", start: Path | None = None
) -> list[Path]:
    """Ask for one folder. It comes in a list, so that it can be used like `ask_files`."""
    name = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return [Path(name)] if name else []


def ask_export(parent: QWidget, title: str, project: Path) -> tuple[Path, str] | None:
    """Ask where to export, and return the path and the name of the format."""
    from dvcapp.formats.registry import writable_formats  # it would slow the window's start

    formats = writable_formats()
    names_by_filter = {}
    for name, file_format in formats.items():
        if file_format.layout != "folder":
            scope = ", this video only" if file_format.layout == "file_per_video" else ""
            patterns = " ".join(f"*{suffix}" for suffix in file_format.suffixes)
            names_by_filter[f"{file_format.title}{scope} ({patterns})"] = name
    filters = list(names_by_filter)
    dialog = QFileDialog(parent, title, str(project.parent))

    def use_suffix_of(name_filter: str) -> None:
        dialog.setDefaultSuffix(formats[names_by_filter[name_filter]].suffixes[0])

    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(filters)
    use_suffix_of(filters[0])
    dialog.filterSelected.connect(use_suffix_of)
    # Qt adds no suffix to a name that is also a folder's, as a project's name often is.
    dialog.selectFile(f"{project.stem}.{dialog.defaultSuffix()}")
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None

    path = Path(dialog.selectedFiles()[0])
    selected_name = names_by_filter[dialog.selectedNameFilter()]
    # A typed suffix outranks the selected filter, or "x.vtt" could be filled with JSON.
    for name in (selected_name, *names_by_filter.values()):
        if path.suffix.lower() in formats[name].suffixes:
            return path, name
    if not path.suffix:
        path = path.with_name(path.name + formats[selected_name].suffixes[0])
        if path.exists() and not confirm(parent, title, f"Replace {path.name}, which exists?"):
            return None
    return path, selected_name


def ask_figure(parent: QWidget, folder: Path, name: str) -> Path | None:
    """Ask where to save a figure. A name without a suffix gets that of the selected filter."""
    default_path = folder / f"{safe_file_name(name)}.pdf"
    text, name_filter = QFileDialog.getSaveFileName(
        parent, "Export the figure", str(default_path), ";;".join(_FIGURE_SUFFIXES)
    )
    if not text:
        return None
    if not Path(text).suffix:
        text += _FIGURE_SUFFIXES.get(name_filter, ".pdf")
    return Path(text)


def ask_new_project(parent: QWidget, project: Path) -> Path | None:
    """Ask where to save a copy of `project`."""
    text, _ = QFileDialog.getSaveFileName(
        parent,
        "Save elsewhere",
        str(Path.home() / project.name),
        f"Projects (*{PROJECT_SUFFIX})",
        options=QFileDialog.Option.DontConfirmOverwrite,  # an existing project is never replaced
    )
    if not text:
        return None
    return Path(text.removesuffix(PROJECT_SUFFIX) + PROJECT_SUFFIX)


def confirm_discard(parent: QWidget) -> bool:
    """Ask whether to close the window although an edit is not saved. The default is no."""
    buttons = QMessageBox.StandardButton
    text = "Some changes could not be saved. Do you want to close the window and lose them?"
    answer = QMessageBox.warning(
        parent, "Not saved", text, buttons.Discard | buttons.Cancel, buttons.Cancel
    )
    return answer == buttons.Discard


def confirm(parent: QWidget, title: str, text: str) -> bool:
    """Ask for OK or Cancel. The default is OK."""
    buttons = QMessageBox.StandardButton
    answer = QMessageBox.question(parent, title, text, buttons.Ok | buttons.Cancel, buttons.Ok)
    return answer == buttons.Ok


def ask_text(parent: QWidget, title: str, question: str) -> str | None:
    text, accepted = QInputDialog.getText(parent, title, question)
    return text if accepted else None


def ask_choice(parent: QWidget, title: str, question: str, options: Sequence[str]) -> str | None:
    """Offer `options` in an editable drop-down list, so that any other text can be typed too."""
    distinct_options = list(dict.fromkeys(options))
    text, accepted = QInputDialog.getItem(parent, title, question, distinct_options)
    return text if accepted else None


def show_about(parent: QWidget) -> None:
    QMessageBox.about(
        parent,
        "About dvcapp",
        f"<p><b>dvcapp {paths.version()}</b></p>"
        "<p>Drafts come from SmolVLM2 (Hugging Face) and DINOv2 (Meta), with Post-Attention "
        "Modulator layers (Guo, Wang and Laaksonen, 2022) trained on MSR-VTT clips. "
        "Speech is transcribed by Whisper (OpenAI).</p>"
        "<p>dvcapp is under the MIT licence, and uses Qt and FFmpeg under their own licences.</p>"
        "<p>The sample is from <i>Big Buck Bunny</i>, © 2008 Blender Foundation, CC BY 3.0.</p>",
    )
