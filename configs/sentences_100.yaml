# Simulated. 100 sentences and one person, on a coarse grid and then refined.
# The shape and the coarse grid's size are those of the last rows of Suppes's Table 1.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/sentences_100
  classes: 100
  trials: 10
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  signal: 0.6
data:
  files: ../data/sentences_100/*.edf
  epoch_s: [-0.2, 3.0]
grid:                        # 15 x 7 x 10 x 5 x 4 = 21,000 recipes
  sensors: all_pairs
  low_hz: {from: 0.5, to: 2, step: 0.25}
  width_hz: {from: 3.25, to: 21.25, step: 2}
  start_s: {from: 0.06, to: 0.3, step: 0.06}
  end_s: {from: 1.6, to: 2.2, step: 0.2}
refine:                      # exploratory: the p-value stays that of the grid above
  around: 5                  # the best recipes, each of which gets a finer grid
  rounds: 3                  # each halves the steps again
