"""Fine-tuning and model comparison score any alphabet. The published protocols do not."""

import pytest
from helpers import add_run, add_video, draft, record

from dvcapp.core.annotation import edits
from dvcapp.engine.smolvlm.finetune import caption_metrics
from dvcapp.scoring.clips import cider_per_clip, tokenise_clip_caption
from dvcapp.workflows.research.comparison import compare_stored_variants, score_all_metrics

CAPTIONS = ["Мужчина бежит через поле.", "Две кошки спят дома."]
REFERENCES = [[caption] for caption in CAPTIONS]


def test_fine_tuning_tells_right_captions_from_wrong_ones():
    assert caption_metrics(CAPTIONS, REFERENCES).cider == pytest.approx(10)
    assert caption_metrics(CAPTIONS[::-1], REFERENCES).cider == 0


def test_model_comparison_gives_right_captions_full_marks(project, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java, the slow metric is left out
    video = add_video(project)
    add_run(project, video, [draft(0, 4, CAPTIONS[0]), draft(4, 8, CAPTIONS[1])])
    accepted = [edits.accept(event) for event in project.load_events(video.id, "ann")]
    record(project, "ann", video.id, "Accept", accepted)
    table = compare_stored_variants(project.load_annotations())
    assert [score for row in table.rows for score in row.scores] == pytest.approx([1000, 1000])
    [metrics] = score_all_metrics(table)
    assert [metrics.scores[name] for name in ("ROUGE_L", "CIDEr")] == pytest.approx([1, 10])


def test_the_clips_protocol_keeps_its_own_tokeniser():
    assert tokenise_clip_caption("A jalapeño’s seed") == ["a", "jalape", "o", "s", "seed"]
    assert cider_per_clip(CAPTIONS, REFERENCES) == [0, 0]
