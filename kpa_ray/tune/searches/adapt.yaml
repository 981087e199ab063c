# kpa-ray tune --config adapt --data DIR
# The default for your own labels without GPUs. A few hundred labelled texts go further on top of
# a model that has already learnt the task: --model, or the one that the labels correct, or this.
about: a trained model, trained further on your data.
recipe:
  start_from: fast          # its weights, and its recipe for all that is not set here
  epochs: 2
  learning_rate: 2.0e-4
trials: 12
space:
  learning_rate: {low: 3.0e-5, high: 1.0e-3}     # a range of learning rates is logarithmic
  epochs: {low: 1, high: 4}                      # both ends count
  label_strategy: [skip, match, no-match, soft]  # makes no difference if every pair has a label
