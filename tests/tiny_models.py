"""Real transformers that are small enough to train in a second."""

import re

import pandas as pd

from kpa_ray import bundled

WINDOW = 64
_SIZE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "initializer_range": 0.1,
}


def _texts():
    arguments = pd.read_csv(bundled.SAMPLE / "arguments_train.csv")["argument"]
    key_points = pd.read_csv(bundled.SAMPLE / "key_points_train.csv")["key_point"]
    return [*arguments, *key_points]


def write_bert(folder):
    """Saved without a pooler, like many checkpoints: a classifier has to learn and keep one."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = sorted({word for text in _texts() for word in re.findall(r"\w+|\S", text.lower())})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    BertTokenizer(vocab={word: i for i, word in enumerate(vocabulary)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(vocabulary), max_position_embeddings=WINDOW, **_SIZE)
    BertModel(config, add_pooling_layer=False).save_pretrained(folder)
    return folder


def write_roberta(folder):
    """Its tokenizer tells capitals from lower case."""
    import torch
    from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

    special = {token: i for i, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])}
    tokenizer = RobertaTokenizer(vocab=special, merges=[]).train_new_from_iterator(_texts(), 2000)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = RobertaConfig(vocab_size=len(tokenizer), max_position_embeddings=WINDOW + 2, **_SIZE)
    RobertaModel(config).save_pretrained(folder)
    return folder


def recipe(base, **fields):
    from kpa_ray.learning.recipe import Recipe

    defaults = {"kind": "bi-encoder", "learning_rate": 3e-3, "batch_size": 8, "precision": "fp32"}
    return Recipe(base_model=str(base), **defaults | fields)
