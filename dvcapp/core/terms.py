"""A project's own settings."""

from dataclasses import dataclass

STYLES = {
    "any": "Any style",
    "sentence": "A capital first and a full stop last",  # as in ActivityNet
    "plain": "Lower case, with no full stop",  # as in YouCook2
}


@dataclass(frozen=True)
class Terms:
    forbid_overlap: bool = False
    style: str = "any"
    annotator: str = ""  # whom the window works as, unless it is told otherwise
    blind: tuple[str, ...] = ()  # the ids of videos that were handed out without drafts
