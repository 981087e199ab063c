# kpa-ray tune --config roberta
# The default with GPUs: the paper's cross-encoder, joined with overlap and calibrated.
about: all the weights of RoBERTa-base. Meant for GPUs; on two cores, an epoch takes over an hour.
recipe:
  extends: paper-roberta
  max_length: 256
trials: 24
# time_budget: 4h
space:
  learning_rate: {low: 5.0e-6, high: 6.0e-5}     # a range of learning rates is logarithmic
  epochs: {low: 1, high: 4}                      # both ends count
  label_strategy: [skip, match, no-match, soft]  # what to make of undecided pairs
  # Any other field of a recipe can be searched too:
  # loss: [mse, bce]
  # warmup: {low: 0.0, high: 0.2}
  # batch_size: [16, 32, 64]
# These differ from the first trial in one field alone, which makes the comparison fair.
try_first:
  - {label_strategy: match}
  - {label_strategy: no-match}
  - {label_strategy: soft}
