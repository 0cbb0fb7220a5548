"""Files from other people are only ever read as data: they run no code and reach nothing else.

Each hostile file here points only at the test's own files and local server.
"""

import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
import torch
from helpers import add_run, add_video, draft
from safetensors.numpy import save_file

from dvcapp import api
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.traces import attention
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.extractors.precomputed import FORMAT_ATTRIBUTE, PrecomputedFeatures
from dvcapp.engine.pretrained import find_model
from dvcapp.engine.safe_load import load_torch_file
from dvcapp.formats.figure_spec import read_figure_spec
from dvcapp.formats.registry import read_file
from dvcapp.media import cache
from dvcapp.media.probe import probe
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection

PLAYLISTS = {
    "hls": "#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXTINF:12,\n{}\n#EXT-X-ENDLIST\n",
    "concat": "ffconcat version 1.0\nfile {}\n",
    "dash": '<?xml version="1.0"?><MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011">'
    '<Period><AdaptationSet mimeType="video/mp4"><Representation><BaseURL>{}</BaseURL>'
    "</Representation></AdaptationSet></Period></MPD>",
}
AWKWARD_IDS = (
    "../up",
    "/root",
    "a/../../b",
    "..",
    "C:\\x",
    "..\\x",
    "NUL",
    "x" * 999,
    "Case",
    "case",
)


def run_sql(project, script):
    project.close()
    with closing(sqlite3.connect(project.path)) as connection:
        connection.executescript(script)


def test_the_listener_would_notice_a_connection(listener):
    with suppress(OSError, av.FFmpegError):
        av.open(f"{listener.url}/v.mp4", options={"http_proxy": ""})
    assert listener.calls


@pytest.mark.parametrize("suffix", [".mp4", ".m3u8", ".mpd"])
@pytest.mark.parametrize("kind", PLAYLISTS)
def test_a_playlist_is_not_followed(kind, suffix, clip, listener):
    for target in (clip.name, f"{listener.url}/v.mp4"):
        file = clip.with_name(f"posing{suffix}")
        file.write_text(PLAYLISTS[kind].format(target))
        with pytest.raises(UserError, match="not a video"):
            probe(file)
    assert listener.calls == []


def test_xml_fetches_nothing(listener, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("Secret")
    body = "<ANNOTATION_DOCUMENT><PROPERTY NAME='dvcapp.video_id'>v&x;</PROPERTY>"
    body += "</ANNOTATION_DOCUMENT>"
    for address in (secret.as_uri(), listener.url):
        file = tmp_path / "a.eaf"
        file.write_text(f'<!DOCTYPE a SYSTEM "{address}">{body}')
        assert read_file(file).videos[0].name == "v"
        file.write_text(f'<!DOCTYPE a [<!ENTITY x SYSTEM "{address}">]>{body}')
        with pytest.raises(UserError, match="entities"):
            read_file(file)
    file.write_bytes(b'<?xml version="1.0" encoding="zlib"?>')
    with pytest.raises(UserError, match="unknown"):
        read_file(file)
    assert listener.calls == []


def test_a_pickle_runs_nothing(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weights": Trap()}, file := tmp_path / "theirs.safetensors")
    with pytest.raises(UserError, match="not a checkpoint"):
        load_checkpoint(file)
    with pytest.raises(UserError, match="could run code"):
        load_torch_file(file.rename(tmp_path / "theirs.pt"))
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_leads_to_no_other_place(listener, tmp_path):
    with pytest.raises(UserError, match="does not know that model"):
        find_model(listener.url, None, NullReporter())
    with pytest.raises(UserError, match="never chosen on this machine"):
        find_model(str(tmp_path), None, NullReporter())
    for settings in ({"width": 2**40}, {"beams": "3"}, {"layers": [[]]}, {"side": 0}):
        header = {"format": 1, "architecture": "adapted", "training": {}}
        header["settings"] = {"layers": [1]} | settings
        save_file({}, file := tmp_path / "c.safetensors", {"dvcapp": json.dumps(header)})
        with pytest.raises(UserError, match=next(iter(settings))):
            load_checkpoint(file)
    assert listener.calls == []


@pytest.mark.parametrize("indirection", ["link", "virtual", "storage", "huge"])
def test_features_read_no_other_file(indirection, tmp_path):
    with h5py.File(secret := tmp_path / "secret.h5", "w") as file:
        file["rows"] = np.ones((2, 2), np.float32)
    with h5py.File(theirs := tmp_path / "theirs.h5", "w") as file:
        file.attrs[FORMAT_ATTRIBUTE] = 1
        if indirection == "link":
            file["v/i3d"] = h5py.ExternalLink(secret, "rows")
        elif indirection == "virtual":
            layout = h5py.VirtualLayout((2, 2), np.float32)
            layout[:] = h5py.VirtualSource(secret, "rows", (2, 2))
            file.create_virtual_dataset("v/i3d", layout)
        elif indirection == "storage":
            file.create_dataset("v/i3d", (2, 2), np.float32, external=[(secret, 0, 16)])
        else:
            file.create_dataset("v/i3d", (10**9, 10**3), np.float32, chunks=(8, 8))
    with pytest.raises(UserError, match=r"link|another file|limit"):
        PrecomputedFeatures([theirs]).read("i3d", VideoSource("v", None, 1), NullReporter())


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TRIGGER t AFTER INSERT ON edit BEGIN DELETE FROM video; END",
        "DROP TABLE setting; CREATE VIEW setting AS SELECT 1 AS key, 2 AS value",
    ],
)
def test_a_project_runs_no_sql_of_its_own(project, script):
    add_video(project)
    run_sql(project, script)
    with pytest.raises(UserError, match="will not run"):
        Project(project.path)


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE video SET splits = '{'",
        "UPDATE video SET duration_us = 'long'",
        "INSERT INTO draft SELECT 'd', run_id, 0, 1, '', 0, '[]', '', NULL FROM draft",
        "INSERT INTO draft SELECT 'd', run_id, 0, 1, '', 0, trace, '', '[1]' FROM draft",
    ],
)
def test_values_that_do_not_fit_are_damage(project, script):
    add_run(project, add_video(project), [draft(0, 1, "A draft.")])
    run_sql(project, script)
    with pytest.raises(UserError, match="damaged"):
        api.traces(project.path)


def test_a_project_leads_to_no_other_place(project, clip, dvcapp, tmp_path):
    video = replace(add_video(project), path=clip, fingerprint="../../up")
    project.videos.save(video)
    project.settings = ProjectSettings(speech_model="../x", topic="kept", glossary=([],))
    assert project.settings == ProjectSettings(topic="kept")
    assert cache._entry_path(video.fingerprint, "x").resolve().parent.parent.name == "media"
    assert dvcapp("merge", project.path, "-p", tmp_path / "lead.dvcproj")[0] == 0
    with Project(tmp_path / "lead.dvcproj") as lead:
        assert lead.require_video("v").path is None
    add_run(project, video, [])
    provenance = ModelSelection.from_names(["fast"], RuntimeConfig()).provenance
    provenance["paths"] |= {"features": [str(tmp_path)], "checkpoint": str(tmp_path)}
    run = replace(project.runs.for_video(video.id)[0], provenance=provenance)
    assert ModelSelection.from_run(run, RuntimeConfig()).runtime.features == ()
    ModelSelection.from_names([], RuntimeConfig(features=(tmp_path,)))
    assert ModelSelection.from_run(run, RuntimeConfig()).runtime.features == (tmp_path,)


def test_attention_does_not_unpack_without_bound(monkeypatch):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(10**6))
    monkeypatch.setattr(attention, "MAX_ARRAY_BYTES", 10**6)
    with pytest.raises(ValueError, match="limit"):
        attention.unpack_detail(packed.getvalue())


def test_a_recipe_writes_only_a_figure_beside_itself(tmp_path):
    def read(output):
        content = {"dvcapp_figure": 1, "project": "p.dvcproj", "output": output}
        file = tmp_path / "f.recipe.json"
        file.write_text(json.dumps(content))
        return read_figure_spec(file).output

    assert {read(name) for name in ("../f.pdf", "/tmp/f.pdf", "..\\f.pdf")} == {tmp_path / "f.pdf"}
    for name in ("..", "p.dvcproj", ""):
        with pytest.raises(UserError, match="not a usable file name"):
            read(name)


@pytest.mark.parametrize("format_name", ["vtt", "eaf", "huggingface"])
def test_ids_and_splits_do_not_steer_an_export(format_name, dvcapp, project, clip, tmp_path):
    entry = {"timestamps": [[0, 1]], "sentences": ["Words."]}
    videos = {name: entry | {"split": name} for name in AWKWARD_IDS}
    file = tmp_path / "in.json"
    file.write_text(json.dumps(videos))
    assert dvcapp("import", file, "-p", project.path)[0] == 0
    with Project(project.path) as opened:
        opened.videos.save(*(replace(video, path=clip) for video in opened.videos.all()))
    out = tmp_path / "a" / "b" / "out"
    out.mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    clips = ["--clips"] if format_name == "huggingface" else []
    assert dvcapp("export", "-p", project.path, "-f", format_name, "-o", out, *clips)[0] == 0
    names = {path.name.casefold() for path in out.rglob("*.mp4" if clips else f"*.{format_name}")}
    assert len(names) == len(AWKWARD_IDS)
    assert not {Path(name).stem for name in names} & {"nul", ""}
    shutil.rmtree(out)
    assert set(tmp_path.rglob("*")) == before - {out}
