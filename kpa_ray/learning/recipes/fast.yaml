# The bundled model `fast`: a small bi-encoder, joined with overlap. Minutes on a laptop.
kind: bi-encoder
base_model: sentence-transformers/all-MiniLM-L6-v2
base_revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
lora_rank: 16
epochs: 2
learning_rate: 5.0e-4
batch_size: 24
listwise_weight: 1.0
