"""Formats from other packages, which are found through the entry-point group `dvcapp.formats`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtWidgets import QFileDialog

from dvcapp import api, plugins
from dvcapp.formats import registry
from dvcapp.ui.dialogs import questions

PLUGIN_SOURCE = r"""
from dvcapp.api import Caption, Format


def read(context):
    video = context.video_from_file()
    for number, line in enumerate(context.lines[1:], start=2):
        if line:
            with context.skip_on_error(number):
                start, end, text = line.split(" ", maxsplit=2)
                video.captions.append(Caption(context.span(start, end), text))


def write(videos, context):
    captions = [caption for video in videos for caption in video.captions]
    return "CUES\n" + "".join("{} {} {}\n".format(*c.span.seconds, c.text) for c in captions)


def write_folder(videos, context):
    return {f"texts/{video.name}.txt": video.captions[0].text for video in videos}


CUES = Format(
    title="Cue list",
    suffixes=(".cues", ".cue"),
    aliases=("cuelist",),
    layout="file_per_video",
    detect=lambda context: context.lines[0] == "CUES",
    read=read,
    write=write,
)
TEXTS = Format(title="Text folder", layout="folder", write=write_folder)
BUGGY = Format(title="Buggy", suffixes=(".bug",), detect=lambda context: 1 / 0, read=read)
"""
TABLE = "video,start,end,caption\ntalk,0,1,A cat.\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that installs the module above with the given entry points."""
    monkeypatch.chdir(tmp_path)

    def run(**entry_points):
        metadata = tmp_path / "site" / "cue_formats-1.0.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text("Name: cue-formats\nVersion: 1.0\n")
        lines = [f"{name} = cue_formats:{target}" for name, target in entry_points.items()]
        (metadata / "entry_points.txt").write_text("\n".join(["[dvcapp.formats]", *lines]))
        (metadata.parent / "cue_formats.py").write_text(PLUGIN_SOURCE)
        monkeypatch.syspath_prepend(metadata.parent)
        unscanned = plugins.PluginRegistry(plugins.FORMATS.group, plugins.FORMATS.built_in)
        monkeypatch.setattr(plugins, "FORMATS", unscanned)
        registry.all_formats.cache_clear()

    yield run
    registry.all_formats.cache_clear()
    sys.modules.pop("cue_formats", None)


def test_a_plugin_is_detected_imported_and_exported(install, dvcapp):
    install(cues="CUES")
    Path("in").mkdir()
    Path("in/talk.cue").write_text("CUES\n0,5 0:02 A cat.\nno times\n")
    status, out, err = dvcapp("import", "in", "-p", "p.dvcproj")
    assert status == 0
    assert "Cue list, with 1 event" in out
    assert "skipped line 3" in err
    _, out, err = dvcapp("export", "-p", "p.dvcproj", "-f", "CueList", "-o", "-")
    assert out == "CUES\n0.5 2.0 A cat.\n"
    assert "leaves out" not in err
    assert "Cue list (.cues, .cue)" in dvcapp("export", "--list-formats")[1]


def test_a_plugin_writes_a_folder_with_a_manifest(install, dvcapp):
    install(texts="TEXTS")
    Path("in.csv").write_text(TABLE)
    dvcapp("import", "in.csv", "-p", "p.dvcproj")
    for _ in range(2):  # the second export replaces the first
        assert dvcapp("export", "-p", "p.dvcproj", "-f", "texts", "-o", "out")[0] == 0
    assert Path("out/texts/talk.txt").read_text() == "A cat."
    assert list(json.loads(Path("out/manifest.json").read_text())["sha256"]) == ["texts/talk.txt"]
    assert dvcapp("export", "-p", "p.dvcproj", "-f", "texts", "-o", "out", "--clips")[0] == 2
    assert dvcapp("import", "in.csv", "-p", "p.dvcproj", "-f", "texts")[0] == 2


def test_a_video_id_cannot_lead_a_writer_out_of_its_folder(install, dvcapp):
    install(texts="TEXTS")
    Path("in.csv").write_text(TABLE.replace("talk", "../../talk"))
    dvcapp("import", "in.csv", "-p", "p.dvcproj")
    status, _, err = dvcapp("export", "-p", "p.dvcproj", "-f", "texts", "-o", "out")
    assert status == 1
    assert "may not write" in err
    assert not Path("talk.txt").exists()
    assert not Path("out").exists()


def test_broken_plugins_warn_and_leave_the_other_formats_working(install, dvcapp, caplog):
    install(missing="NOTHING", wrong="read", buggy="BUGGY", csv="CUES")
    Path("in.csv").write_text(TABLE)
    status, out, err = dvcapp("import", "in.csv", "-p", "p.dvcproj")
    assert status == 0
    assert "CSV, with 1 event" in out
    assert 'The plug-in "buggy" failed to check its format (division by zero)' in err
    assert caplog.text.count('The plug-in "missing"') == 1
    assert "it is not a dvcapp.api.Format" in caplog.text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"suffixes": ".txt"}, "tuple of strings"),
        ({"suffixes": ("txt",)}, "start with a dot"),
        ({"suffixes": ()}, "needs a suffix"),
        ({"layout": "files"}, "layout must be"),
        ({"read": None}, "needs a read function"),
    ],
)
def test_a_mistaken_description_is_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        api.Format(**{"title": "Text", "suffixes": (".txt",), "read": print} | fields)


def test_the_file_dialogs_offer_a_plugin(install, qapp, monkeypatch, tmp_path):
    install(cues="CUES", texts="TEXTS")
    filters = []

    def choose_nothing(parent, title, folder, name_filters):
        filters.append(name_filters)
        return [], ""

    def type_a_name(dialog):
        filters.extend(dialog.nameFilters())
        return 1

    monkeypatch.setattr(QFileDialog, "getOpenFileNames", choose_nothing)
    monkeypatch.setattr(QFileDialog, "exec", type_a_name)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: ["talk.cue"])
    questions.ask_annotations(None)
    assert "*.cue *.cues" in filters[0]
    choice = questions.ask_export(None, "Export", tmp_path / "p.dvcproj")
    assert choice == (Path("talk.cue"), "cues")
    assert filters[-1] == "Cue list, this video only (*.cues *.cue)"


def modules_loaded_by(code):
    """Run code in a new process, check that it scanned for no formats, and return its modules."""
    report = (
        "import sys; from dvcapp import plugins; "
        "assert 'installed' not in vars(plugins.FORMATS); print(*sys.modules)"
    )
    command = [sys.executable, "-c", f"{code}\n{report}"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_importing_the_api_loads_no_format_and_no_database_layer():
    modules = modules_loaded_by("import dvcapp.api")
    assert not modules & {"dvcapp.formats.annotations", "sqlalchemy", "av", "torch", "PySide6"}


def test_naming_a_built_in_format_loads_no_other():
    modules = modules_loaded_by(
        "from dvcapp.cli.exchange import export, format_option, importing\n"
        "format_option.exportable_format_name('vtt')"
    )
    formats = {name for name in modules if name.startswith("dvcapp.formats.annotations.")}
    package = "dvcapp.formats.annotations.subtitles"
    assert formats == {package, f"{package}.cues", f"{package}.vtt"}
