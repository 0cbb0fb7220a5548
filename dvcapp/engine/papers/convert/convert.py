"""Converts a checkpoint of BMT, MART or COOT into a dvcapp checkpoint, for `dvcapp convert`."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from dvcapp.core.errors import ModelError, error_summary
from dvcapp.core.jobs import ConvertJob
from dvcapp.core.models import presets
from dvcapp.core.models.config import RECURRENT_ARCHITECTURES, PaperModelConfig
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

_CHECKPOINT_REMEDY = "Choose a checkpoint that the code of BMT, MART or COOT wrote."
_VOCABULARY_REMEDY = "Use --vocabulary to name the word list that it was trained with."


def convert(job: ConvertJob, reporter: ProgressReporter) -> None:
    """Convert `job.source` and write the result to `job.output`.

    Raises `ModelError` if the file is not one of the authors' checkpoints, or if its weights or
    vocabulary do not fit the network that it describes.
    """
    try:
        config, original_weights = _parse_checkpoint(load_torch_file(job.source), job.visual)
        presets.validate_config(config)
        weights = convert_state_dict(config.architecture, original_weights)
        vocabulary_size = _vocabulary_size(config, weights)
    except KeyError as error:
        raise ModelError(job.source, f"it has no entry {error}", _CHECKPOINT_REMEDY) from error
    except (ValueError, TypeError, AttributeError) as error:
        cause = f"it cannot be converted: {error_summary(error)}"
        raise ModelError(job.source, cause, _CHECKPOINT_REMEDY) from error

    network: nn.Module
    if vocabulary_size > 0:
        vocabulary = _read_vocabulary(job, config, vocabulary_size)
        network = CAPTION_NETWORKS[config.architecture](config, vocabulary_size)
    else:
        vocabulary = ()
        network = ProposalGenerator(config)
    load_weights_strict(network, weights, job.source)  # only to check every key and shape

    provenance = {
        "converted_from": job.source.name,
        "sha256": file_sha256(job.source),
        "features": {kind: ["published"] for kind in config.features.values()},
    }
    checkpoint = Checkpoint(
        settings=config, tensors=weights, training=provenance, vocabulary=vocabulary
    )
    save_checkpoint(checkpoint, job.output)
    kinds = " and ".join(config.features.values())
    reporter.notice(
        f"{job.source.name} is a {config.architecture} model that reads {kinds} features."
    )


def _parse_checkpoint(
    content: Mapping[str, Any], visual_kind: str | None
) -> tuple[PaperModelConfig, dict[str, Tensor]]:
    """Detect whose checkpoint this is, and return its configuration and its original weights."""
    if "model_state_dict" in content:
        config = convert_bmt_config(_as_mapping(content["config"]), content.get("anchors"))
        return config, content["model_state_dict"]
    if "model_cfg" in content:
        weights = content["model"]
        original_config = _as_mapping(content["model_cfg"])
        architecture = _architecture_in_marts_code(original_config, weights)
        return convert_mart_config(architecture, original_config, visual_kind), weights
    raise ValueError("it has neither BMT's model_state_dict nor MART's model_cfg")


def _architecture_in_marts_code(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> str:
    if "decoder.out.weight" in weights:
        return "vtransformer"
    if "encoder.r_w_bias" in weights:
        return "transformer-xlrg" if config.get("xl_grad") else "transformer-xl"
    return "mart"


def _as_mapping(config: Any) -> Mapping[str, Any]:
    return vars(config) if isinstance(config, ConfigStub) else dict(config)


def _vocabulary_size(config: PaperModelConfig, weights: Mapping[str, Tensor]) -> int:
    """Return the width of a captioner's output layer, or 0 for a proposal generator."""
    if config.architecture not in CAPTION_NETWORKS:
        return 0
    if config.architecture in RECURRENT_ARCHITECTURES:
        return len(weights["generator.3.bias"])
    return len(weights["generator.bias"])


def _read_vocabulary(job: ConvertJob, config: PaperModelConfig, size: int) -> tuple[str, ...]:
    """Return the tokens in the order of their ids.

    Neither paper's checkpoints contain their vocabulary. That of the released BMT ships with
    dvcapp, and is the default for BMT.
    """
    path = job.vocabulary
    if path is None:
        if config.architecture != "bmt":
            cause = "this kind of checkpoint does not contain its vocabulary"
            raise ModelError(job.source, cause, _VOCABULARY_REMEDY)
        path = paths.resource_path("bmt_vocabulary.json")

    words = read_json(path)
    if isinstance(words, dict):  # from each word to its id, which may be a number or a string
        word_by_id = {str(word_id).strip(): word for word, word_id in words.items()}
        words = [word_by_id.get(str(word_id)) for word_id in range(len(words))]
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        cause = "it is neither a list of words nor a map from words to the ids 0, 1, 2…"
        raise ModelError(path, cause, _VOCABULARY_REMEDY)
    if len(words) != size:
        cause = f"its vocabulary has {size:,} words, but {path.name} has {len(words):,}"
        raise ModelError(job.source, cause, _VOCABULARY_REMEDY)
    return tuple(words)
