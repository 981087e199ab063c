# "Modern Talking in Key Point Analysis", section 4.2. The paper's text names binary
# cross-entropy, but its figures come from a regression head; `loss: bce` follows the text.
kind: cross-encoder
base_model: FacebookAI/roberta-base
max_length: 512
use_topic: false
label_strategy: skip
loss: mse
epochs: 1
batch_size: 32
learning_rate: 2.0e-5
warmup: 0.06
weight_decay: 0.0
overlap: false
calibrate: false
