"""The manual's examples run, its links lead somewhere, and its references are complete."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from compatibility.contents import surface
from helpers import span

from dvcapp import api, plugins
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


def read_page(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.fixture
def examples(tmp_path):
    names = {"folder": tmp_path}
    for code in re.findall(r"```python\n(.*?)```", read_page("extending.md"), re.DOTALL):
        exec(code, names)
    return names


@pytest.fixture
def example_format(examples, monkeypatch):
    """Register the manual's format as an installed plug-in."""
    monkeypatch.setitem(sys.modules, "audacity", SimpleNamespace(**examples))
    monkeypatch.setitem(plugins.FORMATS.installed, "audacity", "audacity:FORMAT")
    registry.all_formats.cache_clear()
    yield
    registry.all_formats.cache_clear()


def test_the_example_format(example_format, dvcapp, project, tmp_path):
    path = tmp_path / "talk.txt"
    path.write_text("0.5\t2.0\tA cat.\nno times\n")
    status, _, warnings = dvcapp("import", path, "-p", project.path)
    assert status == 0
    assert "line 2" in warnings
    _, exported, _ = dvcapp("export", "-p", project.path, "-f", "audacity", "-o", "-")
    assert exported == "0.5\t2.0\tA cat.\n"


def test_the_example_captioner(examples, monkeypatch, project, clip, tmp_path):
    monkeypatch.setitem(loading.LOADERS, "colours", examples["ColourCaptioner"])
    model_info.STANDALONE_ARCHITECTURES.add("colours")
    try:
        model = ModelSelection.from_names([str(tmp_path / "colours.safetensors")], RuntimeConfig())
        video = register_video(project, probe(clip), "clip", print)
        drafting = DraftTask(project.settings, video, model, (span(0, 4), span(8, 12)))
        assert (
            Worker().run(
                drafting.job, lambda reply: drafting.save_reply(project, reply), lambda: False
            )
            == Finished()
        )
    finally:
        model_info.STANDALONE_ARCHITECTURES.remove("colours")
    found = [(each["model"], each["caption"]) for each in api.traces(project.path)]
    assert found == [("colours (untrained)", f"All is {colour}.") for colour in ("red", "blue")]


def heading_anchors(page):
    titles = re.findall(r"^#+ (.+)", read_page(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_has_its_page_and_heading():
    links = [(page, url) for page in PAGES for url in re.findall(r"\]\((.+?)\)", read_page(page))]
    assert links
    for page, url in links:
        name, _, anchor = url.partition("#")
        if "://" in name:
            continue
        target = page.parent / name if name else page
        assert target.exists(), (page, url)
        if anchor:
            assert anchor in heading_anchors(target), (page, url)


def test_every_key_and_command_is_listed():
    rows = set(read_page("keys.md").splitlines())
    for action in ACTIONS.values():
        keys = " or ".join(f"`{key}`" for key in action.keys)
        assert f"| {action.text.rstrip('…')} | {keys} |" in rows
    for name in surface()["commands"].keys() - {"", "open"}:
        assert re.search(rf"`(dvcapp )?{name}\b", read_page("commands.md")), name
