"""The names that people and tools give to columns, and the role that each name suggests."""

import re
import unicodedata
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from dvcapp.formats.times import TimeUnit

# The roles that `--column` accepts, in the order in which the preview lists them.
ROLES = (
    *("video", "folder", "start", "end", "span", "duration", "caption", "annotator", "status"),
    *("flag", "split", "category", "video_duration", "frame_rate", "track", "fields"),
)
TIME_ROLES = ("start", "end", "span", "duration", "video_duration")

# The tiers of the video role. Below the first, only the values can tell whether it is a video.
VIDEO_TIER, CLIP_TIER, ID_TIER, NAME_TIER, GROUP_TIER = range(5)
# The columns that `json_records` makes from what surrounds an event.
PARENT_KEY = "parent key"
PARENT_ID = "parent id"
PARENT_NUMBER = "parent number"


def _joined(*word_lists: str) -> str:
    """Return every name made of one word from each list. "_" stands for no word."""
    return " ".join(map("".join, product(*map(str.split, word_lists))))


_TIME_WORDS = "_ time timestamp timecode tc ts at"
_QUALIFIERS = "segment seg event action clip video"
_VIDEO_NAMES = (
    "videoid video videoname vid youtubeid filename file videofile videopath ytid filepath "
    + _joined(
        "_ source original input",
        "video vid youtube media movie",
        "_ id uid key name file filename path filepath url uri link title no nr number",
    )
    + " datei dateiname fichier archivo arquivo видео файл 视频 文件名 動画 영상 parentid parentkey"
)
# The tiers of names of each role. Within a tier the earliest name wins.
_TIERS_BY_ROLE = {
    "video": [
        _VIDEO_NAMES,
        "clipid clip clipname clipuid",
        "id",
        "name",
        "title url link path source recording recordingid film episode session sessionid take "
        "parentnumber",
    ],
    "folder": ["folder directory dir"],
    "start": [
        _joined("start begin", _TIME_WORDS)
        + " tstart timestart timestampstart anfang beginn startzeit début inicio inizio начало"
        + " 开始 开始时间 開始 開始時間 시작",
        "from in onset von timein tcin inpoint " + _joined(_QUALIFIERS, "start", "_ time"),
    ],
    "end": [
        _joined("end stop finish", _TIME_WORDS)
        + " tend timeend timestampend ende endzeit fin fim fine einde конец"
        + " 结束 结束时间 終了 終了時間 종료",
        "to out offset bis timeout tcout outpoint " + _joined(_QUALIFIERS, "end", "_ time"),
    ],
    "span": [
        "timestamp timestamps segment span",
        "time times timerange range timespan interval timecode startend zeit temps tiempo 时间",
    ],
    "caption": [
        "caption sentence text description annotation narration subtitle transcript label "
        "captiontext narrationtext transcription utterance dialogue query content beschreibung "
        "untertitel texte légende texto descripción descrição descrizione описание текст "
        "描述 字幕 説明 설명 markername"
    ],
    "status": ["status"],
    "annotator": ["annotator annotatorname"],
    "flag": ["flag"],
    "track": ["track trackname tier tiername"],
    "fields": ["fields"],
    "split": ["split subset"],
    "category": ["category recipetype"],
    "video_duration": ["videoduration videolength"],
    "duration": ["duration length dur dauer durée duración"],
    "frame_rate": ["fps framerate videofps"],
}
# The endings that give a time column's unit, as in "start_ms". Here too the earliest wins.
_SUFFIXES_BY_UNIT: dict[TimeUnit, str] = {
    "ms": "ms msec millis milliseconds inms inmilliseconds",
    # ELAN's tab-separated export has "ss.msec" and "hh:mm:ss.ms".
    "s": "s sec secs second seconds inseconds insec sek sekunden ssmsec hhmmssms hhmmss hmmss hms "
    "hhmmssmmm hhmmssfff hhmmsssss hhmmssff hhmmss000",
    "us": "us μs usec microseconds",
    "mm:ss": "mmss mss minsec mmssms mmssmmm mmssfff mmsss mmssss mmsssss mmss0 mmss00 mmss000",
    "hh:mm": "hhmm hmm",
    "min": "min mins minutes inminutes",
    "frames": "frame frames frameindex frameidx framenumber frameno inframes",
}
_FRAMES_TIER = 9  # frames need a rate, so they are used only if there is no other time


class NameMatch(NamedTuple):
    role: str
    tier: int
    position: tuple[int, int]  # of its unit and its name in their lists; the lowest wins
    unit: TimeUnit | None = None


def normalize_name(written: str) -> str:
    """Return a name in lower case, without accents, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", written).casefold())


def _index_names() -> dict[str, NameMatch]:
    matches: dict[str, NameMatch] = {}
    for role, tiers in _TIERS_BY_ROLE.items():
        for tier, names in enumerate(tiers):
            for position, name in enumerate(names.split()):
                matches.setdefault(normalize_name(name), NameMatch(role, tier, (0, position)))
    return matches


_MATCH_BY_NAME = _index_names()
_SUFFIXES = [(end, unit) for unit, ends in _SUFFIXES_BY_UNIT.items() for end in ends.split()]


@lru_cache(maxsize=1024)
def match_name(written: str) -> NameMatch | None:
    """Return the role that a column's name suggests, if any."""
    if written.isdigit():  # a column without a name, of which a broken line can have thousands
        return None
    name = normalize_name(written)
    if name in _MATCH_BY_NAME:
        return _MATCH_BY_NAME[name]
    for suffix_position, (suffix, unit) in enumerate(_SUFFIXES, start=1):
        match = _MATCH_BY_NAME.get(name.removesuffix(suffix))
        if match is None and unit == "frames":
            match = _MATCH_BY_NAME.get(name.removeprefix(suffix))  # as in "frame_start"
        if match is not None and match.role in TIME_ROLES:
            tier = _FRAMES_TIER if unit == "frames" else match.tier
            return NameMatch(match.role, tier, (suffix_position, match.position[1]), unit)
    return None


def role_of(written: str) -> str | None:
    match = match_name(written)
    return match.role if match else None


def is_video_name(written: str) -> bool:
    """Return whether a column's name alone shows that it names videos."""
    match = match_name(written)
    return match is not None and match.role == "video" and match.tier == VIDEO_TIER


def unit_in_name(written: str) -> TimeUnit | None:
    """Return the unit of a column that the user chose, such as "t0 (ms)" or "first_frame"."""
    if match := match_name(written):
        return match.unit
    return parse_unit(re.split(r"[\s_(\[]", written.strip())[-1])


def parse_unit(written: str) -> TimeUnit | None:
    """Return the unit that a text such as "(ms)" or "seconds" names, if any."""
    return dict(_SUFFIXES).get(normalize_name(written))
