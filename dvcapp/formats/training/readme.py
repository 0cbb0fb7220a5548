"""The short dataset card of a training export, which tells `datasets` where each split is."""

import json
from collections.abc import Mapping, Sequence

_FOOTER = "Exported by dvcapp. `manifest.json` has the counts, models and hashes.\n"


def card(description: str, data_files: Mapping[str, Sequence[str]]) -> str:
    """Return a README.md. `data_files` has the patterns of each split's files."""
    lines = ["---", "configs:", "- config_name: default", "  data_files:"]
    for split, patterns in data_files.items():
        lines.append(f'  - split: "{split}"')
        lines.append(f"    path: {json.dumps(patterns, ensure_ascii=False)}")
    lines += ["---", "", "# Dense video captions", "", description, _FOOTER]
    return "\n".join(lines)
