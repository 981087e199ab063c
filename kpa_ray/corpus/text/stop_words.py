"""English function words. NLTK's own list would need a download."""

_BY_CLASS = {
    "determiners": "a an the this that these those all any both each few more most no other own "
    "same some such",
    "pronouns": "i me my myself we us our ours ourselves you your yours yourself yourselves he him "
    "his himself she her hers herself it its itself they them their theirs themselves",
    "question words": "what which who whom when where why how",
    "auxiliaries": "am is are was were be been being have has had having do does did doing can "
    "will should",
    "prepositions": "about above after against at before below between by down during for from in "
    "into of off on out over through to under until up with",
    "conjunctions": "and as because but if nor or so than while",
    "adverbs": "again further here just not now once only then there too very",
    # NLTK splits "can't" into "ca" and "n't", and "won't" into "wo" and "n't".
    "contractions": "'d 'll 'm 're 's 've ca n't wo",
}

STOP_WORDS = frozenset(word for words in _BY_CLASS.values() for word in words.split())
NEGATIONS = frozenset(["not", "n't", "no", "nor", "never", "cannot"])
