# kpa-ray tune --config smoke
# Shows that tuning works on this machine. The sample is too small for the result to mean much.
about: the small bundled model, on the bundled sample. Two to three minutes on two cores.
data: sample                # the bundled one; --data replaces it
recipe:
  start_from: fast          # its weights, and its recipe for all that is not set here
  epochs: 1
  learning_rate: 1.0e-4
trials: 4                   # the first has the recipe's own settings
space:
  learning_rate: {low: 3.0e-5, high: 6.0e-4}     # a range of learning rates is logarithmic
  epochs: {low: 1, high: 2}                      # both ends count
  label_strategy: [skip, match, no-match, soft]  # what to make of undecided pairs
