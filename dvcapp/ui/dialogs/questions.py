"""Dialogs that ask one thing."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from dvcapp.core.dataset import CAPTION_SUFFIXES, VIDEO_SUFFIXES
from dvcapp.store.project import PROJECT_SUFFIX
from dvcapp.system import paths
from dvcapp.system.files import safe_file_name


def ask_files(parent: QWidget, *, projects: bool) -> list[Path]:
    kind = "Videos and projects" if projects else "Videos"
    return _ask_several(parent, "Open", kind, (*VIDEO_SUFFIXES, *[PROJECT_SUFFIX] * projects))


def ask_annotations(parent: QWidget) -> list[Path]:
    return _ask_several(parent, "Import captions", "Annotations", CAPTION_SUFFIXES)


def ask_returned_packages(parent: QWidget) -> list[Path]:
    return _ask_several(parent, "Merge returns", "Projects", [PROJECT_SUFFIX])


def _ask_several(parent: QWidget, title: str, kind: str, suffixes: Sequence[str]) -> list[Path]:
    kinds = f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title, "", kinds)[0]]


def ask_folder(parent: QWidget, title: str = "Choose a folder of videos") -> list[Path]:
    name = QFileDialog.getExistingDirectory(parent, title)
    return [Path(name)] if name else []


def ask_export(parent: QWidget, title: str, project: Path) -> tuple[Path, str] | None:
    from dvcapp.formats.registry import FORMATS, WRITABLE  # they would slow the window's start

    formats = {
        f"{each.title}{', this video only' * each.one_video} (*{each.suffix})": name
        for name, each in WRITABLE.items()
        if each.suffix
    }
    dialog = QFileDialog(parent, title, str(project.parent))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(formats))
    dialog.setDefaultSuffix(FORMATS[next(iter(formats.values()))].suffix)
    dialog.filterSelected.connect(
        lambda chosen: dialog.setDefaultSuffix(FORMATS[formats[chosen]].suffix)
    )
    dialog.selectFile(project.stem)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path = Path(dialog.selectedFiles()[0])
    # A typed suffix outranks the filter, or "x.vtt" could be filled with JSON.
    candidates = formats[dialog.selectedNameFilter()], *formats.values()
    return path, next(
        (c for c in candidates if FORMATS[c].suffix == path.suffix.lower()), candidates[0]
    )


def ask_figure(parent: QWidget, folder: Path, name: str) -> Path | None:
    start, kinds = folder / f"{safe_file_name(name)}.pdf", "PDF (*.pdf);;SVG (*.svg);;PNG (*.png)"
    text, kind = QFileDialog.getSaveFileName(parent, "Export the figure", str(start), kinds)
    if not text:
        return None
    return Path(text if Path(text).suffix else f"{text}.{kind[:3].lower()}")


def ask_new_project(parent: QWidget, project: Path) -> Path | None:
    start, never_replaced = Path.home() / project.name, QFileDialog.Option.DontConfirmOverwrite
    text, _ = QFileDialog.getSaveFileName(
        parent,
        "Save elsewhere",
        str(start),
        f"Projects (*{PROJECT_SUFFIX})",
        options=never_replaced,
    )
    return Path(text.removesuffix(PROJECT_SUFFIX) + PROJECT_SUFFIX) if text else None


def confirm_discard(parent: QWidget) -> bool:
    buttons = QMessageBox.StandardButton
    text = "Your last edit could not be saved. Close and lose it?"
    answer = QMessageBox.warning(
        parent, "Not saved", text, buttons.Discard | buttons.Cancel, buttons.Cancel
    )
    return answer == buttons.Discard


def confirm(parent: QWidget, title: str, text: str) -> bool:
    buttons = QMessageBox.StandardButton
    return (
        QMessageBox.question(parent, title, text, buttons.Ok | buttons.Cancel, buttons.Ok)
        == buttons.Ok
    )


def ask_text(parent: QWidget, title: str, question: str) -> str | None:
    text, accepted = QInputDialog.getText(parent, title, question)
    return text if accepted else None


def ask_choice(parent: QWidget, title: str, question: str, usual: Sequence[str]) -> str | None:
    """Offer the usual answers, and take any other too."""
    text, accepted = QInputDialog.getItem(parent, title, question, list(dict.fromkeys(usual)))
    return text if accepted else None


def show_about(parent: QWidget) -> None:
    QMessageBox.about(
        parent,
        "About dvcapp",
        f"<p><b>dvcapp {paths.version()}</b></p>"
        "<p>Drafts come from SmolVLM2 (Hugging Face) and DINOv2 (Meta), with Post-Attention "
        "Modulator layers (Guo, Wang and Laaksonen, 2022) trained on MSR-VTT clips. "
        "Speech is written out by Whisper (OpenAI).</p>"
        "<p>dvcapp is under the MIT licence, and uses Qt and FFmpeg under theirs.</p>"
        "<p>The sample is from <i>Big Buck Bunny</i>, © 2008 Blender Foundation, CC BY 3.0.</p>",
    )
