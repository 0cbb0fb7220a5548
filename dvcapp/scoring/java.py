"""The two Java programs that come with pycocoevalcap: the PTB tokeniser and METEOR.

Its own wrappers write into the installed package, and wait for each answer in turn. These send
everything through pipes at once, and write only to the system's temporary folder.
"""

import gzip
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import IO

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from dvcapp.core.errors import UserError, error_summary
from dvcapp.scoring.paraphrases import filter_paraphrases

ScoringSample = tuple[str, tuple[str, ...]]  # a candidate and its references
INSTALL_HINT = "Install Java 8 or newer; on Debian, the package default-jre-headless."
_HOME = Path(str(resources.files("pycocoevalcap").joinpath("meteor"))).parent
_METEOR = _HOME / "meteor" / "meteor-1.5.jar"
_PARAPHRASES = _HOME / "meteor" / "data" / "paraphrase-en.gz"
_JAVA = (
    "java",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:TieredStopAtLevel=1",  # these runs are too short for the slow compiler to pay
    "-Xmx2G",
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
)
_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")
_FINAL_INITIAL = re.compile(r"\b[A-Za-z]\.\s*$")
_MOST_WORDS = 400_000  # beyond this, listing a corpus's phrases costs more than it saves


def is_available() -> bool:
    """macOS has a `java` that only tells people to install Java."""
    if shutil.which("java") is None:
        return False
    return subprocess.run(["java", "-version"], capture_output=True, check=False).returncode == 0


def ptb_tokenise(texts: Sequence[str]) -> list[str]:
    """Return each text in lower case, with a space between tokens and no punctuation.

    The evaluators send all texts as one document, in which a final "T." keeps its full stop unless
    the next text begins like a sentence. So repeats are sent once, but such a text with its next.
    """
    keys = [(a, b if _FINAL_INITIAL.search(a) else "x") for a, b in pairwise([*texts, "x"])]
    distinct = list(dict.fromkeys(keys))
    program = "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"
    jar = _HOME / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR
    sent = [_NOT_PRINTABLE_ASCII.sub(" ", text) for key in distinct for text in key]
    found = {
        key: " ".join(word for word in line.rstrip().split(" ") if word not in PUNCTUATIONS)
        for key, line in zip(distinct, _filtered(jar, program, sent)[::2], strict=True)
    }
    return [found[key] for key in keys]


def meteor(
    corpora: Sequence[Sequence[ScoringSample]], meanwhile: Callable[[], object] = lambda: None
) -> list[float]:
    """Return each corpus's METEOR, from statistics pooled over its samples. None may be empty.

    `meanwhile` is called once Java has taken over, and a core is free.
    """
    samples = list(dict.fromkeys(sample for corpus in corpora for sample in corpus))
    if not samples:
        return []
    with tempfile.TemporaryDirectory() as folder:
        table = _table_for(
            {text for one, others in samples for text in (one, *others)}, Path(folder)
        )
        options = "-", "-", "-stdio", "-l", "en", "-norm", "-a", str(table)
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*_JAVA, "-jar", str(_METEOR), *options],
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        ) as process:
            try:
                meanwhile()
                asked = [_joined("SCORE", *others, one) for one, others in samples]
                statistics = dict(zip(samples, _ask(process, asked, len(asked)), strict=True))
                asked = [
                    _joined("EVAL", *map(statistics.__getitem__, corpus)) for corpus in corpora
                ]
                # Each corpus is answered with its samples' scores, and then its own.
                answers = iter(_ask(process, asked, sum(len(corpus) + 1 for corpus in corpora)))
                return [float([next(answers) for _ in range(len(c) + 1)][-1]) for c in corpora]
            finally:
                process.kill()


def _joined(*parts: str) -> str:
    return " ||| ".join(part.replace("|||", "").replace("  ", " ") for part in parts)


def _ask(process: subprocess.Popen[str], lines: list[str], answers: int) -> list[str]:
    def send(stream: IO[str]) -> None:
        with suppress(OSError, ValueError):  # the reader notices that Java has gone
            stream.write("".join(f"{line}\n" for line in lines))
            stream.flush()

    assert process.stdout is not None
    sender = threading.Thread(target=send, args=(process.stdin,), daemon=True)
    sender.start()
    found = [process.stdout.readline().strip() for _ in range(answers)]
    if not all(found):
        raise UserError(
            "METEOR",
            "Java stopped before it had answered",
            f"It needs 1 GB of memory. {INSTALL_HINT}",
        )
    sender.join()
    return found


def _filtered(jar: Path, program: Sequence[str], lines: Sequence[str]) -> list[str]:
    """Pass lines through a program that answers each with one."""
    command, text = [*_JAVA, "-cp", str(jar), *program], "".join(f"{line}\n" for line in lines)
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", check=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(
            jar, f"Java could not run it ({error_summary(error)})", INSTALL_HINT
        ) from error
    answers = done.stdout.split("\n")
    return (answers + [""] * len(lines))[: len(lines)]


def _table_for(texts: Collection[str], folder: Path) -> Path:
    """Return a table of the paraphrases whose two sides both occur in `texts`.

    No other can match, so scores stay the same, and Java is spared loading five million of them.
    """
    if sum(text.count(" ") + 1 for text in texts) > _MOST_WORDS:
        return _PARAPHRASES
    normal = _filtered(_METEOR, ("edu.cmu.meteor.util.Normalizer", "en", "true"), list(texts))
    entries = filter_paraphrases(_PARAPHRASES, [line.lower() for line in normal])
    (table := folder / _PARAPHRASES.name).write_bytes(gzip.compress(b"".join(entries), 1))
    return table
