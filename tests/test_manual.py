"""The manual's examples run, its links lead somewhere, and its references are complete."""

import re
from pathlib import Path

import pytest
from compatibility.contents import surface
from helpers import span

from dvcapp import api
from dvcapp.core.jobs import Finished, RuntimeConfig
from dvcapp.core.models import model_info
from dvcapp.engine import loading
from dvcapp.engine.worker import Worker
from dvcapp.formats import registry
from dvcapp.media.probe import probe
from dvcapp.ui.actions.menus import ACTIONS
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("resources/*/*.md")]


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.fixture
def examples(tmp_path):
    names = {"folder": tmp_path}
    for code in re.findall(r"```python\n(.*?)```", text_of("extending.md"), re.DOTALL):
        exec(code, names)
    return names


def test_the_example_format(examples, monkeypatch, dvcapp, project, tmp_path):
    entry = registry.Format("Audacity", ".txt", examples["read"], examples["write"], one_video=True)
    for formats in (registry.FORMATS, registry.WRITABLE):
        monkeypatch.setitem(formats, "audacity", entry)
    (file := tmp_path / "talk.txt").write_text("0.5\t2.0\tA cat.\nno times\n")
    status, _, warnings = dvcapp("import", file, "-p", project.path, "--format", "audacity")
    assert (status, "line 2" in warnings) == (0, True)
    exported = dvcapp("export", "-p", project.path, "-f", "audacity", "-o", "-")[1]
    assert exported == "0.5\t2.0\tA cat.\n"


def test_the_example_captioner(examples, monkeypatch, project, clip, tmp_path):
    monkeypatch.setitem(loading.LOADERS, "colours", examples["ColourCaptioner"])
    model_info.STANDALONE_ARCHITECTURES.add("colours")
    try:
        model = ModelSelection.from_names([str(tmp_path / "colours.safetensors")], RuntimeConfig())
        video = register_video(project, probe(clip), "clip", print)
        drafting = DraftTask(project, video, model, (span(0, 4), span(8, 12)))
        assert Worker().run(drafting.job, drafting.save_reply, lambda: False) == Finished()
    finally:
        model_info.STANDALONE_ARCHITECTURES.remove("colours")
    found = [(each["model"], each["caption"]) for each in api.traces(project.path)]
    assert found == [("colours (untrained)", f"All is {colour}.") for colour in ("red", "blue")]


def test_every_link_has_its_page_and_heading():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((.+?)\)", text_of(page))]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        if "://" not in name:
            target = page.parent / (name or page.name)
            assert target.exists(), (page, link)
            titles = re.findall(r"^#+ (.+)", text_of(target), re.MULTILINE) if anchor else [""]
            anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
            assert anchor in anchors, (page, link)


def test_every_key_and_command_is_listed():
    rows = set(text_of("keys.md").splitlines())
    for command in ACTIONS.values():
        keys = " or ".join(f"`{key}`" for key in command.keys)
        assert f"| {command.text.rstrip('…')} | {keys} |" in rows
    for name in surface()["commands"].keys() - {"", "open"}:
        assert re.search(rf"`(dvcapp )?{name}\b", text_of("commands.md")), name
