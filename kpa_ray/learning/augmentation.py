"""The paper's two ways to alter an argument: swapping synonyms, and leaving words out."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from kpa_ray.corpus.text import wordnet
from kpa_ray.corpus.text.normal_form import WORD, normalise
from kpa_ray.corpus.text.stop_words import NEGATIONS, STOP_WORDS
from kpa_ray.learning.recipe import Recipe

Thesaurus = Mapping[str, tuple[str, ...]]

# A word's rarer senses seldom fit the sentence.
_SENSES = 2


def build_thesaurus(texts: Iterable[str]) -> Thesaurus:
    """Look up the texts' synonyms once, before training, so that the workers need no WordNet."""
    words = {word for text in set(texts) for word in WORD.findall(normalise(text))} - STOP_WORDS
    found = {word: tuple(sorted(wordnet.synonyms(word, _SENSES))) for word in words}
    return {word: synonyms for word, synonyms in found.items() if synonyms}


def alter(text: str, recipe: Recipe, thesaurus: Thesaurus, random: np.random.Generator) -> str:
    """Drop words or swap in synonyms at random. Negations stay, or the label would not hold."""

    def replacement(found: re.Match[str]) -> str:
        word = found[0]
        if word in NEGATIONS or word.endswith("n't"):
            return word
        if random.random() < recipe.word_dropout:
            return ""
        if word in thesaurus and random.random() < recipe.synonym_swap:
            return thesaurus[word][random.integers(len(thesaurus[word]))]
        return word

    altered = normalise(WORD.sub(replacement, normalise(text)))
    return altered if WORD.search(altered) else text
