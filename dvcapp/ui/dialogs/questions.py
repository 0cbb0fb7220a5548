"""Dialogs that ask one thing."""

from importlib.metadata import version
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from dvcapp.formats import FORMATS, Format
from dvcapp.store.project import SUFFIX
from dvcapp.workflows.library import VIDEO_SUFFIXES


def ask_files(parent: QWidget, *, projects: bool) -> list[Path]:
    patterns = " ".join(f"*{suffix}" for suffix in (*VIDEO_SUFFIXES, *[SUFFIX] * projects))
    kinds = f"{'Videos and projects' if projects else 'Videos'} ({patterns});;All files (*)"
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, "Open", "", kinds)[0]]


def ask_folder(parent: QWidget, title: str = "Choose a folder of videos") -> list[Path]:
    name = QFileDialog.getExistingDirectory(parent, title)
    return [Path(name)] if name else []


def ask_export(parent: QWidget, title: str, project: Path) -> tuple[Path, Format] | None:
    formats = {
        f"{each.title}{', this video only' * each.one_video} (*{each.suffix})": each
        for each in FORMATS.values()
    }
    dialog = QFileDialog(parent, title, str(project.parent))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(formats))
    dialog.setDefaultSuffix(next(iter(formats.values())).suffix)
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(formats[chosen].suffix))
    dialog.selectFile(project.stem)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path = Path(dialog.selectedFiles()[0])
    # A typed suffix outranks the filter, or "x.vtt" could be filled with JSON.
    candidates = formats[dialog.selectedNameFilter()], *formats.values()
    return path, next((c for c in candidates if c.suffix == path.suffix.lower()), candidates[0])


def confirm_discard(parent: QWidget) -> bool:
    buttons = QMessageBox.StandardButton
    text = "The caption that you typed could not be saved. Close and lose it?"
    answer = QMessageBox.warning(
        parent, "Not saved", text, buttons.Discard | buttons.Cancel, buttons.Cancel
    )
    return answer == buttons.Discard


def ask_reason(parent: QWidget) -> str | None:
    text, accepted = QInputDialog.getText(parent, "Skip this video", "Why can it not be captioned?")
    return text if accepted else None


def show_about(parent: QWidget) -> None:
    QMessageBox.about(
        parent,
        "About dvcapp",
        f"<p><b>dvcapp {version('dvcapp')}</b></p>"
        "<p>Drafts come from SmolVLM2 (Hugging Face) and DINOv2 (Meta), with Post-Attention "
        "Modulator layers (Guo, Wang and Laaksonen, 2022) trained on MSR-VTT clips.</p>"
        "<p>The sample is from <i>Big Buck Bunny</i>, © 2008 Blender Foundation, CC BY 3.0.</p>",
    )
