"""Run the two Java programs that come with pycocoevalcap: the PTB tokeniser and METEOR.

pycocoevalcap's own wrappers write into the installed package, and wait for each answer before they
send the next line. These functions send everything through pipes at once, and write only to the
system's temporary folder.
"""

import gzip
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache
from importlib import resources
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from dvcapp.core.errors import UserError, error_summary
from dvcapp.scoring.paraphrases import filter_paraphrases

ScoringSample = tuple[str, tuple[str, ...]]  # a candidate caption and its references
INSTALL_HINT = "Install Java 8 or newer; on Debian, the package default-jre-headless."

_PYCOCOEVALCAP_DIR = Path(str(resources.files("pycocoevalcap").joinpath("meteor"))).parent
_TOKENISER_JAR = _PYCOCOEVALCAP_DIR / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR
_METEOR_JAR = _PYCOCOEVALCAP_DIR / "meteor" / "meteor-1.5.jar"
_PARAPHRASE_TABLE = _PYCOCOEVALCAP_DIR / "meteor" / "data" / "paraphrase-en.gz"

_JAVA_COMMAND = (
    "java",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:TieredStopAtLevel=1",  # these runs are too short for the optimizing compiler to pay off
    "-Xmx2G",
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
)
_TOKENISER_ARGUMENTS = "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"
_NORMALIZER_ARGUMENTS = "edu.cmu.meteor.util.Normalizer", "en", "true"
_METEOR_ARGUMENTS = "-", "-", "-stdio", "-l", "en", "-norm"

_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")
_ENDS_WITH_INITIAL = re.compile(r"\b[A-Za-z]\.\s*$")
_FILLER_LINE = "x"
_MAX_WORDS_TO_FILTER = 400_000  # beyond this, listing a corpus's phrases costs more than it saves


def is_available() -> bool:
    """Return whether Java runs. macOS has a `java` command that only says how to install Java."""
    program = shutil.which("java")
    return program is not None and _runs(program)


@cache
def _runs(program: str) -> bool:
    return subprocess.run([program, "-version"], capture_output=True, check=False).returncode == 0


def ptb_tokenise(texts: Sequence[str]) -> list[str]:
    """Return each text in lower case, with a space between tokens and without punctuation.

    The official evaluators send all texts as one document. There, a final initial such as "T."
    keeps its full stop unless the next text begins like a sentence. To get the same tokens while
    sending repeated texts only once, each text is sent with a following line: the real next text
    where that matters, and otherwise a filler.
    """
    line_pairs = [
        (text, next_text if _ENDS_WITH_INITIAL.search(text) else _FILLER_LINE)
        for text, next_text in pairwise([*texts, _FILLER_LINE])
    ]
    distinct_pairs = list(dict.fromkeys(line_pairs))
    input_lines = [_NOT_PRINTABLE_ASCII.sub(" ", line) for pair in distinct_pairs for line in pair]
    output_lines = _run_line_filter(_TOKENISER_JAR, _TOKENISER_ARGUMENTS, input_lines)
    tokenised = {
        pair: _without_punctuation(line)
        for pair, line in zip(distinct_pairs, output_lines[::2], strict=True)
    }
    return [tokenised[pair] for pair in line_pairs]


def meteor(
    corpora: Sequence[Sequence[ScoringSample]], on_started: Callable[[], object] | None = None
) -> list[float]:
    """Return each corpus's METEOR score, from statistics that are pooled over its samples.

    No corpus may be empty. `on_started` is called once Java is running, which is when this process
    has nothing left to prepare and can use its core for other work.
    """
    samples = list(dict.fromkeys(sample for corpus in corpora for sample in corpus))
    if not samples:
        return []
    texts = {text for candidate, references in samples for text in (candidate, *references)}
    with tempfile.TemporaryDirectory() as folder:
        table = _paraphrase_table_for(texts, Path(folder))
        with subprocess.Popen(
            [*_JAVA_COMMAND, "-jar", str(_METEOR_JAR), *_METEOR_ARGUMENTS, "-a", str(table)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        ) as process:
            try:
                if on_started is not None:
                    on_started()
                return _query_meteor(process, samples, corpora)
            finally:
                process.kill()


def _without_punctuation(line: str) -> str:
    return " ".join(token for token in line.rstrip().split(" ") if token not in PUNCTUATIONS)


def _query_meteor(
    process: subprocess.Popen[str],
    samples: Sequence[ScoringSample],
    corpora: Sequence[Sequence[ScoringSample]],
) -> list[float]:
    """Ask for the statistics of each distinct sample, and then for the score of each corpus."""
    requests = [_request("SCORE", *references, candidate) for candidate, references in samples]
    answers = _exchange_lines(process, requests, answer_count=len(requests))
    statistics = dict(zip(samples, answers, strict=True))

    requests = [_request("EVAL", *(statistics[sample] for sample in corpus)) for corpus in corpora]
    # The answer for a corpus is a line for each of its samples, and then a line with its own score.
    answer_ends = list(accumulate(len(corpus) + 1 for corpus in corpora))
    answers = _exchange_lines(process, requests, answer_count=answer_ends[-1])
    return [float(answers[end - 1]) for end in answer_ends]


def _request(*fields: str) -> str:
    """Join the fields of one line of METEOR's protocol, removing the separator from each."""
    return " ||| ".join(field.replace("|||", "").replace("  ", " ") for field in fields)


def _exchange_lines(
    process: subprocess.Popen[str], requests: list[str], answer_count: int
) -> list[str]:
    """Send requests and read answers. A second thread sends, or both pipes could fill and block."""

    def send(stream: IO[str]) -> None:
        with suppress(OSError, ValueError):  # if Java has exited, the reader reports that
            stream.write("".join(f"{request}\n" for request in requests))
            stream.flush()

    assert process.stdout is not None
    sender = threading.Thread(target=send, args=(process.stdin,), daemon=True)
    sender.start()
    answers = [process.stdout.readline().strip() for _ in range(answer_count)]
    if not all(answers):
        remedy = f"It needs 1 GB of memory. {INSTALL_HINT}"
        raise UserError("METEOR", "Java stopped before it had answered", remedy)
    sender.join()
    return answers


def _run_line_filter(jar: Path, arguments: Sequence[str], lines: Sequence[str]) -> list[str]:
    """Pass lines through a Java program that prints one line for each line that it reads."""
    try:
        completed = subprocess.run(
            [*_JAVA_COMMAND, "-cp", str(jar), *arguments],
            input="".join(f"{line}\n" for line in lines),
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        cause = f"Java could not run it ({error_summary(error)})"
        raise UserError(jar, cause, INSTALL_HINT) from error
    output_lines = completed.stdout.split("\n")[: len(lines)]
    missing = len(lines) - len(output_lines)  # empty lines at the end may not be printed
    return output_lines + [""] * missing


def _paraphrase_table_for(texts: Collection[str], folder: Path) -> Path:
    """Return a table of the paraphrases whose two phrases both occur in `texts`.

    No other paraphrase can match, so the scores stay the same, and Java does not have to load five
    million entries. The table is written to `folder`. A very large corpus gets the full table.
    """
    word_count = sum(text.count(" ") + 1 for text in texts)
    if word_count > _MAX_WORDS_TO_FILTER:
        return _PARAPHRASE_TABLE
    normalized = _run_line_filter(_METEOR_JAR, _NORMALIZER_ARGUMENTS, list(texts))
    entries = filter_paraphrases(_PARAPHRASE_TABLE, [line.lower() for line in normalized])
    table = folder / _PARAPHRASE_TABLE.name
    table.write_bytes(gzip.compress(b"".join(entries), compresslevel=1))
    return table
