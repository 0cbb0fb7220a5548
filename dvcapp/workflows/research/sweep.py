"""Train, predict and score the runs of a sweep, and keep each step's result in its folder.

Every file is named by a hash of all that it depends on. A sweep therefore resumes where it stopped,
and a changed setting or label file never finds an old result.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean

from dvcapp.core.dataset import TrainingData, VideoSource, name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import (
    Job,
    PredictJob,
    Reply,
    RuntimeConfig,
    TrainPaperModelJob,
    VideoPredictions,
)
from dvcapp.core.models.presets import RECIPES_WITH_GLOVE, configure_preset
from dvcapp.core.models.sweep import LEARNED_PROPOSALS, ScoredSplit, Sweep, SweepSetting
from dvcapp.core.traces.averages import mean_alpha_by_layer
from dvcapp.formats.models.checkpoints import PROPOSER
from dvcapp.formats.registry import read_videos
from dvcapp.formats.text_io import read_json
from dvcapp.scoring import java
from dvcapp.scoring.paragraphs import repetition_rate
from dvcapp.system.files import file_sha256, safe_file_name, write_files_atomically
from dvcapp.workflows.research.evaluation import EvaluationOptions, evaluate_against
from dvcapp.workflows.research.evaluation_inputs import References, read_video_ids
from dvcapp.workflows.training import datasets

_HASH_CHARS = 10
_REPETITION_LENGTH = 4


@dataclass(frozen=True)
class RunScores:
    """The scores of one setting and seed on one split. The field names are its file's keys."""

    scores: dict[str, float]  # by metric, and not multiplied by 100
    alpha: dict[str, float]  # each layer's mean over the generated tokens
    by_video: dict[str, dict[str, float]]
    categories: dict[str, str]  # by video


@dataclass(frozen=True)
class SettingScores:
    """A setting with the scores of those of its seeds that have been run."""

    setting: SweepSetting
    runs: Sequence[RunScores]

    def values(self, metric: str) -> list[float]:
        """Return each seed's score, multiplied by 100."""
        return [100 * run.scores[metric] for run in self.runs if metric in run.scores]


class SweepRunner:
    """Runs a sweep in a folder. `run_job` runs a job in the model process and yields replies."""

    def __init__(
        self,
        sweep: Sweep,
        folder: Path,
        runtime: RuntimeConfig,
        run_job: Callable[[Job], Iterable[Reply]],
        warn: Callable[[str], None],
    ) -> None:
        self._sweep = sweep
        self._folder = folder
        self._runtime = runtime
        self._run_job = run_job
        self._warn = warn
        self._sha256 = cache(file_sha256)
        self._labelled_videos = cache(self._read_labelled_videos)
        self._references = cache(self._read_references)

    def is_finished(self, setting: SweepSetting, seed: int, split: ScoredSplit) -> bool:
        return self._scores_path(setting, seed, split).exists()

    def run(self, setting: SweepSetting, seed: int, split: ScoredSplit) -> None:
        """Do the steps of one run that are not yet done."""
        if setting.predictions is None:
            predictions = self._predictions_path(setting, seed, split)
            if not predictions.exists():
                self._predict(setting, seed, split)
        else:
            predictions = setting.predictions
        scores = self._score(setting, predictions, split)
        content = json.dumps(asdict(scores)).encode()
        write_files_atomically({self._scores_path(setting, seed, split): content})

    def results(self, split: ScoredSplit) -> list[SettingScores]:
        """Return the settings that have any scores on a split, in the order of the file."""
        results = []
        for setting in self._sweep.settings:
            paths = [self._scores_path(setting, n, split) for n in self._sweep.seeds_of(setting)]
            runs = [_read_scores(path) for path in paths if path.exists()]
            if runs:
                results.append(SettingScores(setting, runs))
        return results

    def best_settings(self, variants: Sequence[str]) -> list[SweepSetting]:
        """Return each variant's setting with the highest mean CIDEr on the validation split."""
        best = []
        results = self.results("val")
        for variant in variants:
            candidates = [
                result
                for result in results
                if result.setting.variant == variant
                and len(result.values("CIDEr")) == len(self._sweep.seeds_of(result.setting))
            ]
            if candidates:
                best.append(max(candidates, key=lambda each: fmean(each.values("CIDEr"))).setting)
            else:
                self._warn(f"{variant} is not tested, because no setting has CIDEr for every seed.")
        return best

    def _predict(self, setting: SweepSetting, seed: int, split: ScoredSplit) -> None:
        videos = self._videos_to_caption(setting, split)
        captioner = self._captioner_path(setting, seed)
        if not captioner.exists():
            self._train(self._captioner_job(setting, seed))
        proposer = None
        if setting.proposals == LEARNED_PROPOSALS:
            proposer = self._proposer_path(setting, seed)
            if not proposer.exists():
                self._train(self._proposer_job(proposer, captioner, seed))

        job = PredictJob(captioner, self._runtime, videos, proposer)
        drafts_by_video = {
            reply.name: reply.drafts
            for reply in self._run_job(job)
            if isinstance(reply, VideoPredictions)
        }
        # This is ActivityNet's layout of results, whose evaluators ignore "external_data".
        results = {
            name: [{"timestamp": draft.span.seconds, "sentence": draft.text} for draft in drafts]
            for name, drafts in drafts_by_video.items()
        }
        alpha = mean_alpha_by_layer(draft for each in drafts_by_video.values() for draft in each)
        content = {"version": "VERSION 1.0", "results": results, "external_data": {"alpha": alpha}}
        path = self._predictions_path(setting, seed, split)
        write_files_atomically({path: json.dumps(content).encode()})

    def _train(self, job: TrainPaperModelJob) -> None:
        for _ in self._run_job(job):
            pass

    def _captioner_job(self, setting: SweepSetting, seed: int) -> TrainPaperModelJob:
        model_config, training_config = setting.configure(seed)
        return TrainPaperModelJob(
            source=self._sweep.path,
            output=self._captioner_path(setting, seed),
            runtime=self._runtime,
            dataset=self._training_data,
            design=model_config,
            recipe=training_config,
            glove=self._sweep.data.glove if setting.recipe in RECIPES_WITH_GLOVE else None,
        )

    def _proposer_job(self, output: Path, captioner: Path, seed: int) -> TrainPaperModelJob:
        overrides = {**self._sweep.proposer_overrides, "seed": seed}
        model_config, training_config = configure_preset(PROPOSER, overrides)
        return TrainPaperModelJob(
            source=self._sweep.path,
            output=output,
            runtime=self._runtime,
            dataset=self._training_data,
            design=model_config,
            recipe=training_config,
            encoder=captioner,
        )

    def _score(self, setting: SweepSetting, predictions: Path, split: ScoredSplit) -> RunScores:
        data = self._sweep.data
        options = EvaluationOptions(
            protocol=self._sweep.protocol,
            split=split if data.clips else None,
            available=data.available if setting.only_available else None,
        )
        evaluation = evaluate_against(predictions, self._references(split), options)
        for warning in evaluation.warnings:
            self._warn(f"{setting.title}: {warning}")
        table = evaluation.score_table
        scores = dict(table.scores)
        if options.protocol == "clips":  # a clip's paragraph is its one sentence
            scores[f"R@{_REPETITION_LENGTH}"] = fmean(
                repetition_rate([caption.text for caption in video.captions], _REPETITION_LENGTH)
                for video in read_videos(predictions)
            )
        alpha = {}
        if setting.predictions is None:
            alpha = read_json(predictions)["external_data"]["alpha"]
        return RunScores(scores, alpha, table.by_video, dict(evaluation.categories))

    @cached_property
    def _training_data(self) -> TrainingData:
        data = self._sweep.data
        if data.clips is not None:
            return datasets.from_clips(data.clips)
        assert data.train is not None
        return datasets.from_labels(data.train, data.validation[0], data.videos)

    def _read_references(self, split: ScoredSplit) -> References:
        return References.read(self._sweep.data.reference_files(split))

    def _read_labelled_videos(self, split: ScoredSplit) -> tuple[VideoSource, ...]:
        data = self._sweep.data
        if data.clips is not None:
            videos = datasets.load_clips(data.clips, split)
        else:
            videos = datasets.load_labelled_videos(data.reference_files(split)[0], data.videos)
        sources = tuple(video.source for video in videos)
        leaked = {video.source.name for video in self._training_data.train}
        leaked &= {source.name for source in sources}
        if leaked:
            cause = f'"{min(leaked)}" is a training video too, which would inflate the scores'
            raise UserError(data.reference_files(split)[0], cause, "Keep it in one file only.")
        if not sources:
            remedy = "Give some of them that split."
            raise UserError(data.reference_files(split)[0], f"it has no {split} videos", remedy)
        return sources

    def _videos_to_caption(
        self, setting: SweepSetting, split: ScoredSplit
    ) -> tuple[VideoSource, ...]:
        """Return a split's videos, with the spans of the setting's file of proposals if any."""
        videos = self._labelled_videos(split)
        if not isinstance(setting.proposals, Path):
            return videos
        spans_by_name = {
            name: tuple(caption.span for caption in video.captions)
            for video in read_videos(setting.proposals)
            for name in name_variants(video.name)
        }
        proposed = tuple(
            VideoSource(video.name, video.path, video.duration_us, spans_by_name[video.name])
            for video in videos
            if video.name in spans_by_name
        )
        if not proposed:
            remedy = "Check that both use the same video ids."
            raise UserError(setting.proposals, f"it has none of the {split} videos", remedy)
        return proposed

    def _captioner_path(self, setting: SweepSetting, seed: int) -> Path:
        """Return the checkpoint, which settings share if they differ only in how it is scored."""
        data = self._sweep.data
        label_files = [data.train, data.reference_files("val")[0]]
        key = _hash(
            {name: str(value) for name, value in setting.overrides.items()},
            [self._sha256(path) for path in label_files if path is not None],
            [path.name for path in (*self._runtime.features, data.glove) if path is not None],
        )
        kind = str(setting.overrides.get("post_attention", "none"))
        name = safe_file_name(f"{setting.recipe}-{kind}-{key}-seed{seed}")
        return self._folder / "runs" / name / f"{name}.safetensors"

    def _proposer_path(self, setting: SweepSetting, seed: int) -> Path:
        name = f"proposer-{_hash(self._sweep.proposer_overrides)}.safetensors"
        return self._captioner_path(setting, seed).with_name(name)

    def _predictions_path(self, setting: SweepSetting, seed: int, split: ScoredSplit) -> Path:
        proposals = setting.proposals
        if isinstance(proposals, Path):
            proposals = self._sha256(proposals)
        elif proposals == LEARNED_PROPOSALS:
            proposals = self._proposer_path(setting, seed).name
        key = _hash(proposals, self._reference_hashes(split)[:1])
        return self._captioner_path(setting, seed).with_name(f"{split}-{key}.json")

    def _scores_path(self, setting: SweepSetting, seed: int, split: ScoredSplit) -> Path:
        if setting.predictions is None:
            predictions = self._predictions_path(setting, seed, split)
        else:
            name = f"{split}-{self._sha256(setting.predictions)[:_HASH_CHARS]}"
            predictions = self._folder / "runs" / "predictions" / name
        available = self._available_ids if setting.only_available else None
        protocol = self._sweep.protocol
        key = _hash(protocol, self._reference_hashes(split), available, java.is_available())
        return predictions.with_suffix(f".scores-{key}.json")

    @cached_property
    def _available_ids(self) -> list[str]:
        assert self._sweep.data.available is not None
        return sorted(read_video_ids(self._sweep.data.available))

    def _reference_hashes(self, split: ScoredSplit) -> list[str]:
        return [self._sha256(path) for path in self._sweep.data.reference_files(split)]


def _hash(*values: object) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_CHARS]


def _read_scores(path: Path) -> RunScores:
    try:
        return RunScores(**read_json(path))
    except TypeError as error:
        raise UserError(path, "it is damaged", "Delete it, and run the sweep again.") from error
