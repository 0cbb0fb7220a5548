"""Hypothesis strategies for videos whose names and captions are awkward for some format."""

from hypothesis import strategies as st

from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus
from dvcapp.core.time import Span

AWKWARD_TEXTS = [
    *("=1+1", "'=x", "@a", "-2", "\t", "\n", "\r\n", "\n\n", '"', "'", ",", ";", "piñata", "猫"),
    *("<b>", "</i>", "{\\an8}", "&amp;", "&", "]]>", "-->", "00:01.000 --> 00:02.000", "NOTE", "7"),
]
texts = st.lists(st.sampled_from(AWKWARD_TEXTS) | st.text(max_size=8), max_size=5).map("".join)
times_us = st.integers(0, 400_000_000).map(lambda ms: 1000 * ms)
captions = st.builds(
    Caption,
    span=st.builds(Span, times_us, times_us),
    text=texts,
    status=st.sampled_from([EventStatus.ACCEPTED, EventStatus.EDITED, EventStatus.WRITTEN]),
    annotator=st.sampled_from(["a", "b"]),
    flag=st.sampled_from([None, "", "=unsure, really"]),
)
videos = st.builds(
    CaptionedVideo,
    name=st.sampled_from(["v_--1DO2V4K74", "-x", "007", "café 1", "a,b", "results"]),
    duration_us=times_us.filter(bool),
    captions=st.lists(captions, min_size=1, max_size=5).map(tuple),
    splits=st.sampled_from([(), ("train",)]),
    category=st.sampled_from(["", "101", "news, sport"]),
)
video_lists = st.lists(videos, min_size=1, max_size=3, unique_by=lambda video: video.name)
