"""The papers' captioners by name."""

from dvcapp.engine.nn.bmt import Bmt
from dvcapp.engine.nn.captioning import CaptionNetwork
from dvcapp.engine.nn.mart import Mart
from dvcapp.engine.nn.vtransformer import VTransformer

CAPTIONERS: dict[str, type[CaptionNetwork]] = {
    "bmt": Bmt,
    "vtransformer": VTransformer,
    "mart": Mart,
}
