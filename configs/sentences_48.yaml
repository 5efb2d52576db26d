# Simulated. 48 sentences and one person: one test sample of 5 trials for each.
# The shape and the grid's size are those of row 5 of Suppes's Table 1.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/sentences_48
  classes: 48
  trials: 10
  channels: [Fp1, T3, C3, Cz, C4, P4, T6]
  rate_hz: 125
  signal: 0.55
  seed: 48
data:
  files: ../data/sentences_48/*.edf
  epoch_s: [-0.2, 3.0]
split: {tests_per_class: 1}
grid:                        # 22 x 7 x 10 x 5 x 4 = 30,800 recipes
  sensors: [all_pairs, Cz]
  low_hz: {from: 0.5, to: 2, step: 0.25}
  width_hz: {from: 3.5, to: 21.5, step: 2}
  start_s: {from: 0.06, to: 0.3, step: 0.06}
  end_s: {from: 1.6, to: 2.2, step: 0.2}
