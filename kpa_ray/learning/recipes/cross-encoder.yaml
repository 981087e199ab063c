# RoBERTa reads each pair, joined with overlap. Best trained on a GPU.
kind: cross-encoder
base_model: cross-encoder/stsb-roberta-base
use_topic: false
lora_rank: 16
epochs: 1
learning_rate: 3.0e-4
batch_size: 32
