"""Transcription with the real Whisper, and finding what is said during an event."""

import pytest
import torch
from helpers import ffmpeg, span, write_talk

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.speech import Transcript, Utterance
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.speech import transcribe
from dvcapp.media.probe import probe
from dvcapp.system.paths import sample_video


@pytest.fixture(scope="module")
def whisper():
    return FeatureProvider(RuntimeConfig(), torch.device("cpu")).whisper(NullReporter())


@pytest.mark.model
def test_speech_is_timed_across_windows_and_transcribed_only_once(whisper, tmp_path, monkeypatch):
    lines = (1, "Good morning, and welcome to the kitchen."), (33, "Now we add a little water.")
    media = probe(write_talk(tmp_path / "talk.mp4", 38, *lines))
    *growing, transcript = transcribe(whisper, media, NullReporter())
    assert 0 < growing[-1].transcribed_us < transcript.transcribed_us == media.duration_us
    assert "morning" in transcript.text_during(span(0, 6))
    assert "water" in transcript.text_during(span(30, 38))
    assert transcript.text_during(span(10, 28)) == ""
    monkeypatch.delattr(type(whisper), "encode")
    assert list(transcribe(whisper, media, NullReporter())) == [transcript]


@pytest.mark.model
@pytest.mark.parametrize("sound", ["anullsrc", "sine=440", "anoisesrc=a=0.2:seed=1", "music"])
def test_no_words_are_made_up_for_other_sounds(whisper, tmp_path, sound):
    path = sample_video()
    if sound != "music":
        inputs = f"-f lavfi -i color=teal:160x96:5 -f lavfi -i {sound}"
        path = ffmpeg(f"{inputs} -t 8 {{}}", tmp_path / "sound.mp4")
    media = probe(path)
    *_, transcript = transcribe(whisper, media, NullReporter())
    assert transcript == Transcript((), media.duration_us)


def test_an_event_takes_the_utterances_that_it_mostly_shares():
    transcript = Transcript((Utterance(span(0, 4), "One."), Utterance(span(4, 20), "Two.")))
    assert transcript.text_during(span(0, 5)) == "One."
    assert transcript.text_during(span(1, 14)) == "One. Two."
    assert transcript.text_during(span(9, 10)) == "Two."
    assert transcript.text_during(span(19, 30)) == ""
