# Simulated. Twelve sentences and one person: 60 test samples of 5 trials each.
# The shape and the grid's size are those of row 3 of Suppes's Table 1.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/sentences_12
  classes: 12
  trials: 50
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  signal: 0.33
data:
  files: ../data/sentences_12/*.edf
  epoch_s: [-0.2, 3.0]
split: {tests_per_class: 5}
grid:                        # 15 x 7 x 12 x 6 x 8 = 60,480 recipes
  sensors: all_pairs
  low_hz: {from: 0.5, to: 3.5, step: 0.5}
  width_hz: {from: 3.5, to: 14.5, step: 1}
  start_s: {from: 0.05, to: 0.3, step: 0.05}
  end_s: {from: 1.2, to: 2.6, step: 0.2}
