"""Files that other tools wrote, each with what its SOURCE.txt expects."""

import json

import pytest
from helpers import span

from dvcapp.core.errors import UserError
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.registry import read_file

# The events in each file, and how many things in it are skipped.
EXPECTED = {
    "srt/sample.srt": (5, 0),
    "srt/one_caption.srt": (1, 0),
    "srt/missing_caption_text.srt": (5, 0),
    "srt/missing_timeframe.srt": (4, 1),
    "srt/invalid_timeframe.srt": (5, 0),
    "srt/example-in.srt": (6, 0),
    "srt/missing-sequence-in.srt": (6, 0),
    "srt/example-in-non-utf8.srt": (6, 0),
    "srt/example-in-carriage-return.srt": (3, 0),
    "srt/example-in-styled.srt": (10, 0),
    "srt/example-in-html-entities.srt": (3, 0),
    "webvtt/sample.vtt": (16, 0),
    "webvtt/captions_with_bom.vtt": (4, 0),
    "webvtt/comments.vtt": (3, 0),
    "webvtt/using_identifiers.vtt": (6, 0),
    "webvtt/styles.vtt": (1, 0),
    "webvtt/youtube_dl.vtt": (4, 0),
    "webvtt/missing_caption_text.vtt": (5, 0),
    "webvtt/no_captions.vtt": (0, 0),
    "webvtt/newlines.vtt": (4, 0),
    "webvtt/timings-omitted-hours.vtt": (3, 0),
    "webvtt/timings-negative.vtt": (4, 0),
    "webvtt/example-in-html-entities.vtt": (3, 0),
    "via3/demo_video.json": (8, 5),
    "via3/demo_subtitle.json": (23, 0),
    "via3/demo_audio.json": (14, 0),
    "label-studio/timeline_labels_webhook.json": (2, 0),
    "label-studio/audio_regions_task.json": (2, 1),
    "label-studio/audio_regions_predictions.json": (0, 1),
    "label-studio/textarea_task.json": (0, 1),
    "label-studio/empty_result.json": (0, 0),
    "label-studio/full_export_image_task.json": (0, 1),
    "eaf/blank.eaf": (0, 0),
    "eaf/test.eaf": (43, 0),
    "eaf/test2.eaf": (43, 0),
}


@pytest.fixture
def captions(datasets):
    def read(name, **options):
        videos = read_file(datasets / "formats" / name, ReadOptions(**options)).videos
        return [caption for video in videos for caption in video.captions]

    return read


def test_every_sample_has_an_expectation(datasets):
    files = (datasets / "formats").glob("*/*")
    samples = {f"{f.parent.name}/{f.name}" for f in files if f.suffix not in (".txt", ".xsd")}
    assert samples == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_events_whatever_it_is_called(datasets, dvcapp, tmp_path, name):
    events, skipped = EXPECTED[name]
    disguised, project = tmp_path / "file.txt", tmp_path / "p.dvcproj"
    disguised.write_bytes((datasets / "formats" / name).read_bytes())
    code, out, err = dvcapp("import", disguised, "-p", project)
    result = read_file(disguised)
    assert (sum(len(v.captions) for v in result.videos), len(result.skipped)) == (events, skipped)
    if events or result.predictions:
        assert (code, err.count("skipped line")) == (0, skipped)
        assert f"The import adds {events} event" in out or result.predictions
    else:
        assert (code, project.exists()) == (1, False)
        assert "no events were found" in err


def test_markup_goes_and_references_are_decoded(captions):
    for name in ("srt/example-in-styled.srt", "webvtt/styles.vtt", "webvtt/youtube_dl.vtt"):
        assert not any("<" in caption.text for caption in captions(name))
    for name in ("srt/example-in-html-entities.srt", "webvtt/example-in-html-entities.vtt"):
        text = " ".join(caption.text for caption in captions(name))
        assert "&" in text
        assert not any(reference in text for reference in ("&amp;", "&lt;", "&nbsp;"))


def test_times(captions):
    assert {c.span for c in captions("webvtt/timings-omitted-hours.vtt")} == {span(0, 1)}
    frames = captions("label-studio/timeline_labels_webhook.json")
    assert [c.span for c in frames] == [span(0, 0.4), span(0.16, 0.6)]
    assert captions("srt/example-in.srt")[0].span == span(99, 101.04)
    assert captions("srt/missing_caption_text.srt")[1].text == ""


def test_reversed_cues_are_kept_and_flagged(datasets, dvcapp, project):
    dvcapp("import", datasets / "formats/webvtt/timings-negative.vtt", "-p", project.path)
    events = project.load_events(project.require_video("timings-negative").id, "imported")
    assert sorted(e.span.length_us < 0 for e in events) == [False, True, True, True]
    assert all(event.flag for event in events)


def test_predictions_become_drafts(dvcapp, project, tmp_path):
    result = [{"value": {"start": 1, "end": 2, "labels": ["Barking"]}}]
    task = {"data": {"url": "dog.mp3"}, "predictions": [{"result": result}]}
    (tmp_path / "tasks.json").write_text(json.dumps([task]))
    dvcapp("import", tmp_path / "tasks.json", "-p", project.path)
    [event] = project.load_events(project.require_video("dog").id, "imported")
    assert (event.span, event.text, event.status) == (span(1, 2), "Barking", "draft")


def test_tiers_can_be_chosen(captions):
    assert 0 < len(captions("eaf/test.eaf", tiers=("Person1 (Utterance)",))) < 43
    with pytest.raises(UserError, match=r"no tier \"x\".*Person1 \(Utterance\)"):
        captions("eaf/test.eaf", tiers=("x",))


def test_frames_without_a_rate_are_asked_about(tmp_path):
    value = {"ranges": [{"start": 25, "end": 48}], "timelinelabels": ["A dog runs."]}
    task = {"data": {"video": "dog.mp4"}, "annotations": [{"result": [{"value": value}]}]}
    (file := tmp_path / "export.json").write_text(json.dumps([task]))
    with pytest.raises(UserError, match=r"no frame rate.*24"):
        read_file(file)
    assert read_file(file, ReadOptions(frame_rate=24)).videos[0].captions[0].span == span(1, 2)


def test_rolling_subtitles_can_be_collapsed(tmp_path):
    cues = " \nwe cut", "we cut", "we cut\nthe onion"
    blocks = (f"00:0{n}.000 --> 00:0{n + 1}.000\n{text}\n" for n, text in enumerate(cues))
    (file := tmp_path / "v.vtt").write_text("\n".join(["WEBVTT\n", *blocks]))
    assert "--collapse" in read_file(file).notes[0]
    [video] = read_file(file, ReadOptions(collapse_rolling=True)).videos
    events = [(caption.span, caption.text) for caption in video.captions]
    assert events == [(span(0, 2), "we cut"), (span(2, 3), "the onion")]
