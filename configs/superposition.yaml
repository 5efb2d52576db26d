# Simulated. In place of the filter, each prototype is the sum of its strongest sine waves.
# results.json has the frequencies of the best-fitting prototype, as fits.best.sines_hz.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/superposition
  classes: 24
  trials: 20
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  content: sines
  sines_hz: [3, 5, 8]
  window_s: [0, 2]
  signal: 0.9
data:
  files: ../data/superposition/*.edf
  epoch_s: [-0.2, 3.0]
grid:                        # 15 x 9 x 3 = 405 recipes
  sensors: all_pairs
  sines: {from: 1, to: 9, step: 1}
  start_s: 0
  end_s: [1, 2, 3]
