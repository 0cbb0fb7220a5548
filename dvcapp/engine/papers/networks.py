"""The papers' captioning networks, by the architecture name that checkpoints store."""

from dvcapp.core.models.config import PaperModelConfig
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.bmt import Bmt
from dvcapp.engine.papers.mart import Mart
from dvcapp.engine.papers.plugin import PluginNetwork
from dvcapp.engine.papers.transformer_xl import TransformerXl, TransformerXlrg
from dvcapp.engine.papers.vtransformer import VTransformer

CAPTION_NETWORKS: dict[str, type[CaptionNetwork]] = {
    "bmt": Bmt,
    "vtransformer": VTransformer,
    "mart": Mart,
    "transformer-xl": TransformerXl,
    "transformer-xlrg": TransformerXlrg,
}


def caption_network_class(config: PaperModelConfig) -> type[CaptionNetwork]:
    """Return the class of one of the networks above, or the one that runs a plug-in's."""
    return PluginNetwork if config.is_plugin else CAPTION_NETWORKS[config.architecture]
