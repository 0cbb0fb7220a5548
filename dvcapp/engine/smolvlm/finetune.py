"""Tuning the default model on reviewed events, and judging it on videos that were held out."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from statistics import fmean

from dvcapp.core.dataset import Footage, Labelled, mark_of
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import LearnJob
from dvcapp.core.models.finetune_report import Lesson, Marks, Sample
from dvcapp.core.progress import Counted, Reporter
from dvcapp.core.text import edit_size
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.checkpoint import Checkpoint, Settings, load_checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import Bank
from dvcapp.engine.loading import load_captioner
from dvcapp.engine.smolvlm.captioner import AdaptedCaptioner, Batch
from dvcapp.engine.smolvlm.data import Captioned, prepare, scenes_of
from dvcapp.engine.smolvlm.loop import Recipe, fit
from dvcapp.engine.smolvlm.tune_proposer import learn_lengths
from dvcapp.media.probe import Media, probe
from dvcapp.scoring.clips import cider_each

_STEPS = 90  # which sets the number of epochs
_STEPS_WITH_SOUND = 150  # new audio blocks need about 50 to begin hearing
_LEAST_EPOCHS = 3
_MOST_FINISHED = 40  # videos, which is plenty for two numbers


def learn(job: LearnJob, reporter: Reporter) -> Lesson:
    bank = Bank(job.machine, choose_device(job.machine.device))
    old = load_captioner(job.checkpoint, bank, reporter)
    assert isinstance(old, AdaptedCaptioner)
    everything = (*job.dataset.train, *job.dataset.validation)
    media = dict(_opened([*(video.footage for video in everything), *job.finished], reporter))
    train = [video for video in job.dataset.train if video.footage.name in media]
    settings = _suited(old, train, [media[video.footage.name] for video in train])

    def seen(videos: Sequence[Labelled], stage: str) -> Iterator[tuple[str, Captioned]]:
        for done, video in enumerate(videos):
            if (own := media.get(video.footage.name)) is None:
                continue
            counted = Counted(reporter).move(stage, done, len(videos))
            events = [event for event in video.events if event[0].start_us < own.duration_us]
            try:
                for event in scenes_of(old.backbone, settings, own, events, job.hints, counted):
                    yield video.footage.name, event
            except ModelError:
                raise
            except UserError as error:
                reporter.notice(f"Left out: {error}")

    taught = list(seen(train, "Looking at reviewed videos"))
    held = list(seen(job.dataset.validation, "Looking at held-out videos"))
    if not taught or not held:
        raise UserError(job.source, "too few of its videos can be read", "Check their files.")
    events = [(scene, [_ended(text) for text in texts]) for _, (scene, texts) in taught]
    steps = _STEPS_WITH_SOUND if settings.hears else _STEPS
    epochs = max(round(steps / math.ceil(len(events) / Recipe.clips_per_step)), _LEAST_EPOCHS)
    recipe = Recipe(settings.frames, settings.max_rows, epochs=epochs, seed=job.seed)
    examples = prepare(old.backbone, settings, events, reporter)
    adapter, losses = fit(
        old.backbone, settings, examples, recipe, reporter, old.adapter.state_dict()
    )
    del examples
    new = AdaptedCaptioner(old.backbone, settings, adapter)
    before, after, samples = _judge(old, new, [event for _, event in held], reporter)

    grain, lengths = (old.settings.grain, old.settings.longer_events), None
    finished = [(each, media[each.name]) for each in job.finished if each.name in media]
    if len(finished) > 1:
        found, lengths = learn_lengths(bank, finished[:_MOST_FINISHED], grain, reporter)
        grain = found if lengths.better else grain
    held_videos = len({name for name, _ in held})
    lesson = Lesson(len(events), held_videos, before, after, samples, lengths, settings.hears)
    if lesson.better:
        parent = load_checkpoint(job.checkpoint)
        training = {**parent.training, "tuned_from": job.checkpoint.stem}
        if lesson.captions_better:
            known = parent.training.get("videos")
            marks = {*(known if isinstance(known, list) else ()), *(mark_of(n) for n, _ in taught)}
            training = {
                "tuned_from": job.checkpoint.stem,
                "data": job.dataset.title,
                "events": len(events),
                "videos": sorted(marks),
                "recipe": asdict(recipe),
                "pretrained_sha256": old.backbone.weight_hashes,
                "cross_entropy_by_epoch": losses,
                "held_out": {"before": asdict(before), "after": asdict(after)},
            }
        kept = new if lesson.captions_better else old
        final = replace(kept.settings, grain=grain[0], longer_events=grain[1])
        save_checkpoint(Checkpoint(final, kept.adapter.state_dict(), training), job.output)
    return lesson


def _opened(videos: Iterable[Footage], reporter: Reporter) -> Iterator[tuple[str, Media]]:
    for name, path in {each.name: each.path for each in videos if each.path}.items():
        try:
            yield name, probe(path)
        except UserError as error:
            reporter.notice(f"Left out: {error}")


def _suited(old: AdaptedCaptioner, videos: Sequence[Labelled], media: Sequence[Media]) -> Settings:
    """Return settings that follow the style of most captions, and that hear if there is sound."""
    texts = [text for video in videos for _, captions in video.events for text in captions]
    depth = old.backbone.network.depth
    return replace(
        old.settings,
        layers=old.settings.layers or tuple(sorted({max(depth - 6, 0), max(depth - 3, 0)})),
        strength=Recipe.strength,
        hears=old.settings.hears or any(each.has_sound for each in media),
        capital=2 * sum(text[:1].islower() for text in texts) <= len(texts),
        full_stop=2 * sum(text.endswith(".") for text in texts) >= len(texts),
    )


def _ended(text: str) -> str:
    """The model always ends on a full stop, which a style without one leaves out afterwards."""
    return re.sub(r"[.!?\s]*$", ".", text, count=1)


def _judge(
    old: AdaptedCaptioner, new: AdaptedCaptioner, events: Sequence[Captioned], reporter: Reporter
) -> tuple[Marks, Marks, tuple[Sample, ...]]:
    counted, samples = Counted(reporter), list[Sample]()

    def work(some: Sequence[Captioned]) -> Iterator[Sample]:
        counted.move("Comparing the two models", len(samples), len(events))
        batch = Batch(new.backbone, [scene for scene, _ in some], new.settings.prompt, counted)
        drafts = (captioner.write(batch, Trial(())) for captioner in (old, new))
        for (_, texts), first, second in zip(some, *drafts, strict=True):
            yield Sample(texts[0], first.text, second.text)

    for sample in new.batcher.run(work, events, reporter):
        samples.append(sample)
    references = [texts for _, texts in events]
    before = marks_of([sample.before for sample in samples], references)
    return before, marks_of([sample.after for sample in samples], references), tuple(samples)


def marks_of(drafts: Sequence[str], references: Sequence[Sequence[str]]) -> Marks:
    pairs = zip(drafts, references, strict=True)
    edits = (min(edit_size(draft, text) for text in texts) for draft, texts in pairs)
    return Marks(fmean(cider_each(drafts, references)), fmean(edits))
