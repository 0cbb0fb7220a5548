"""The manual's examples run, its links lead somewhere, and its references are complete."""

import re
from pathlib import Path

from compatibility.contents import surface

from dvcapp.ui.actions.menus import ACTIONS, MENUS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("resources/*/*.md")]


def read_page(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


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


def matches_in_pages(pattern):
    """Return each page's name with the groups of each match, and fail if there is none."""
    found = [
        (page.name, *match.groups())
        for page in PAGES
        for match in re.finditer(pattern, read_page(page).replace("\\\n", " "))
    ]
    assert found
    return found


def test_every_menu_entry_that_is_named_exists():
    entries = {(menu.label, action.label) for menu in MENUS for action in menu.actions}
    for page, menu, entry in matches_in_pages(r"\*\*(\w+)\s>\s([^*>]+)"):
        assert (menu, " ".join(entry.split())) in entries, page


def test_every_flag_that_follows_a_command_exists():
    commands = surface()["commands"]
    names = "|".join(filter(None, commands))
    for page, name, arguments in matches_in_pages(rf"dvcapp ({names}) ([^`&#\n]*)"):
        flags = set(re.findall(r"(?<!\S)--?[a-z][\w-]*", arguments)) - {"--help"}
        assert flags <= commands[name].keys(), (page, name)


def test_every_script_that_is_named_exists():
    for page, path in matches_in_pages(r"\b((?:benchmarks|packaging|tests)/[\w/]+\.(?:py|sh))\b"):
        assert (ROOT / path).exists(), (page, path)
