"""`dvcapp convert`: recognising a foreign checkpoint, and finding its vocabulary."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.jobs import ConvertJob
from dvcapp.core.models import presets
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.checkpoint import Checkpoint, load_weights_strict, save_checkpoint
from dvcapp.engine.papers.convert.configs import convert_bmt_config, convert_mart_config
from dvcapp.engine.papers.convert.key_map import convert_state_dict
from dvcapp.engine.papers.networks import CAPTION_NETWORKS
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.safe_load import ConfigStub, load_torch_file
from dvcapp.formats.text_io import read_json
from dvcapp.system import paths
from dvcapp.system.files import file_sha256

_REMEDY = "Choose a checkpoint that the code of BMT, MART or COOT wrote."
_VOCABULARY_REMEDY = "Name the word list that it was trained with in --vocabulary."


def convert(job: ConvertJob, reporter: ProgressReporter) -> None:
    try:
        design, theirs = _recognised(load_torch_file(job.source), job.visual)
        presets.validate_config(design)
        tensors = convert_state_dict(design.architecture, theirs)
        generator = "generator.3.bias" if design.architecture == "mart" else "generator.bias"
        size = len(tensors[generator]) if design.architecture in CAPTION_NETWORKS else 0
    except KeyError as error:
        raise ModelError(job.source, f"it has no entry {error}", _REMEDY) from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ModelError(
            job.source, f"it cannot be converted: {error_summary(error)}", _REMEDY
        ) from error
    vocabulary = _vocabulary(job, design, size) if size else ()
    network = (
        CAPTION_NETWORKS[design.architecture](design, size) if size else ProposalGenerator(design)
    )
    load_weights_strict(network, tensors, job.source)
    training = {
        "converted_from": job.source.name,
        "sha256": file_sha256(job.source),
        "features": {kind: ["published"] for kind in design.features.values()},
    }
    save_checkpoint(Checkpoint(design, tensors, training, vocabulary), job.output)
    features = " and ".join(design.features.values())
    reporter.notice(f"{job.source.name} is a {design.architecture} that reads {features} features.")


def _recognised(
    content: Mapping[str, Any], visual: str | None
) -> tuple[PaperModelConfig, dict[str, Tensor]]:
    if "model_state_dict" in content:
        design = convert_bmt_config(_fields(content["config"]), content.get("anchors"))
        return design, content["model_state_dict"]
    if "model_cfg" not in content:
        raise ValueError("it has neither BMT's model_state_dict nor MART's model_cfg")
    architecture = "vtransformer" if "decoder.out.weight" in content["model"] else "mart"
    return convert_mart_config(architecture, _fields(content["model_cfg"]), visual), content[
        "model"
    ]


def _fields(config: Any) -> Mapping[str, Any]:
    return vars(config) if isinstance(config, ConfigStub) else dict(config)


def _vocabulary(job: ConvertJob, design: PaperModelConfig, size: int) -> tuple[str, ...]:
    """Neither paper's checkpoints hold their words. Those of the released BMT ship with dvcapp."""
    if job.vocabulary is None and design.architecture != "bmt":
        raise ModelError(job.source, "such files do not hold their words", _VOCABULARY_REMEDY)
    path = job.vocabulary or paths.resource_path("bmt_vocabulary.json")
    words = read_json(path)
    if isinstance(words, dict):
        by_id = {str(number).strip(): word for word, number in words.items()}
        words = [by_id.get(str(number)) for number in range(len(words))]
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        cause = "it is neither a list of words nor a map from words to the ids 0, 1, 2…"
        raise ModelError(path, cause, _VOCABULARY_REMEDY)
    if len(words) != size:
        cause = f"it writes {size:,} words, and {path.name} has {len(words):,}"
        raise ModelError(job.source, cause, _VOCABULARY_REMEDY)
    return tuple(words)
