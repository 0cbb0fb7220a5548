"""Fields that the pretrained SmolVLM2 drafts."""

import pytest
from helpers import span

from dvcapp.core.annotation.field_prompts import drafted_tracks
from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.records import Draft
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.core.jobs import AnalyzeJob, Finished, Notice, RuntimeConfig
from dvcapp.engine.worker import Worker
from dvcapp.workflows.models import ModelSelection


@pytest.mark.model
def test_choices_follow_the_picture_and_a_track_gets_its_own_caption(clip):
    colours = tuple(map(Choice, ("red", "green", "blue", "dark brown", "dark purple")))
    fields = (
        Field("colour", FieldType.CHOICE, colours, prompt="What colour is the picture?"),
        Field("people", FieldType.YES_NO, prompt="Is there a person in the picture?"),
        Field("translation", prompt="Describe it in Spanish.", language="es"),
        Field("remark"),
    )
    summary = Track("summary", whole_video=True, prompt="Name the main colour in a few words.")
    tracks = drafted_tracks(Schema((Track("", fields=fields), summary)))
    model = ModelSelection.from_names(["fast"], RuntimeConfig())
    job = AnalyzeJob(clip, model.captioner, model.runtime, (span(0, 4), span(8, 12)), tracks=tracks)
    replies = []
    assert Worker().run(job, replies.append, lambda: False) == Finished()

    first, last, whole = (reply for reply in replies if isinstance(reply, Draft))
    # Left to itself, this model says that there is a person. It may say no, or nothing.
    assert {"people": False, **first.fields} == {"colour": "red", "people": False}
    assert {"people": False, **last.fields} == {"colour": "blue", "people": False}
    assert (whole.track, whole.span) == ("summary", span(0, 12))
    assert any(colour in whole.text.lower() for colour in ("red", "green", "blue"))
    notices = [reply.text for reply in replies if isinstance(reply, Notice)]
    assert sum("writes only English" in text for text in notices) == 1
