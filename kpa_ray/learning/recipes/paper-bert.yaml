# The paper trains BERT just as it trains RoBERTa.
extends: paper-roberta
base_model: google-bert/bert-base-uncased
