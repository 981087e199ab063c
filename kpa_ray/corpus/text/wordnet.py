"""Synonyms and antonyms, from NLTK's WordNet or the system's."""

import io
import os
import threading
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import nltk.data
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from kpa_ray.errors import KpaError, first_line

_SYSTEM_FOLDER = "/usr/share/wordnet"
_LEXICOGRAPHER_FILES = 45
_REMEDY = (
    "Get it with `python -m nltk.downloader wordnet` or `apt install wordnet-base`, "
    "or set WNSEARCHDIR to the folder that holds its data.noun."
)
# The reader seeks in files that it keeps open.
_reading = threading.Lock()


class _Reader(WordNetCorpusReader):
    """Needs only the dictionary itself, which is all that system packages ship."""

    def open(self, file: str) -> Any:
        if file == "lexnames":  # names of categories, which are not used here
            return io.StringIO("".join(f"{n} unnamed 0\n" for n in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """Only other languages need this map between versions."""


def require() -> None:
    """Fail now, with the remedy, if there is no WordNet."""
    _reader()


@lru_cache(maxsize=50_000)
def synonyms(word: str, senses: int | None = None) -> frozenset[str]:
    """Other single words that share one of the word's senses, or one of the first `senses`."""
    with _reading:
        synsets = _reader().synsets(word)[:senses]
    return _single_words([name for synset in synsets for name in synset.lemma_names()]) - {word}


@lru_cache(maxsize=50_000)
def antonyms(word: str) -> frozenset[str]:
    with _reading:
        lemmas = [lemma for synset in _reader().synsets(word) for lemma in synset.lemmas()]
        return _single_words([other.name() for lemma in lemmas for other in lemma.antonyms()])


def _single_words(names: list[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in names if "_" not in name)


@cache
def _reader() -> _Reader:
    root = _find()
    try:
        with warnings.catch_warnings(action="ignore"):  # that there are no other languages
            return _Reader(root, None)
    except (OSError, ValueError) as error:
        raise KpaError(f"Cannot read WordNet in {root}: {first_line(error)}. {_REMEDY}") from error


def _find() -> Any:
    chosen = os.environ.get("WNSEARCHDIR")
    for name in () if chosen else ("corpora/wordnet/", "corpora/wordnet.zip/wordnet/"):
        try:
            return nltk.data.find(name)
        except LookupError:
            continue
    folder = Path(chosen or _SYSTEM_FOLDER).resolve()
    if not (folder / "data.noun").is_file():
        raise KpaError(f"Synonyms and antonyms need WordNet, which was not found. {_REMEDY}")
    # NLTK reads only below the folders on this list.
    nltk.data.path.append(str(folder))
    return str(folder)
