"""How ELAN's tiers stand for tracks and fields.

A track has a tier for each annotator, and more where its events overlap. Each field is a tier that
depends on it. Properties in the header name the track or field of each tier that dvcapp wrote.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from dvcapp.core.annotation.intervals import assign_lanes
from dvcapp.core.annotation.records import DEFAULT_TRACK, Caption
from dvcapp.formats.field_values import clean_name

TRACK_PROPERTY_PREFIX = "dvcapp.track:"  # the tier's id follows
FIELD_PROPERTY_PREFIX = "dvcapp.field:"
_ELAN_DEFAULT_TIER = "default"  # the tier that a new ELAN document has


@dataclass
class CaptionTier:
    """Captions of one track and one annotator that do not overlap, as ELAN requires of a tier."""

    id: str
    track: str
    annotator: str
    indices: list[int]  # of the captions
    field_tier_ids: dict[str, str] = field(default_factory=dict)  # by the field's name


def assign_tiers(captions: Sequence[Caption]) -> list[CaptionTier]:
    """Return the tiers that hold the captions, the default track's first."""
    indices_by_author = defaultdict(list)
    for index, caption in enumerate(captions):
        indices_by_author[caption.track, caption.annotator or ""].append(index)
    tiers = []
    used_ids: set[str] = set()
    for (track, annotator), indices in sorted(indices_by_author.items()):
        lanes = defaultdict(list)
        lane_numbers = assign_lanes([captions[index].span for index in indices])
        for index, lane in zip(indices, lane_numbers, strict=True):
            lanes[lane].append(index)
        for lane, members in sorted(lanes.items()):
            name = track or f"{annotator or 'captions'} {lane + 1}"
            tier = CaptionTier(_take_id(name, used_ids), track, annotator, members)
            for field_name in dict.fromkeys(each for n in members for each in captions[n].fields):
                tier.field_tier_ids[field_name] = _take_id(f"{tier.id}: {field_name}", used_ids)
            tiers.append(tier)
    return tiers


def track_of_tier(tier_id: str, default_tier_owners: Collection[str] = ()) -> str:
    """Return the track of a tier that has no property.

    In dvcapp's own files, the default track's tiers are named after an annotator and numbered.
    """
    numbered = re.fullmatch(r"(.*) \d+", tier_id, re.DOTALL)
    if tier_id == _ELAN_DEFAULT_TIER or (numbered and numbered[1] in default_tier_owners):
        return DEFAULT_TRACK
    return clean_name(tier_id)


def _take_id(name: str, used_ids: set[str]) -> str:
    tier_id, number = name, 1
    while tier_id in used_ids:
        number += 1
        tier_id = f"{name} {number}"
    used_ids.add(tier_id)
    return tier_id
