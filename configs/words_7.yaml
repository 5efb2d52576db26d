# Simulated. Seven words, read or heard by one person: 35 test samples of 10 trials each.
# The shapes and the grid sizes are those of rows 1 and 2 of Suppes's Table 1.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/words_7
  stimuli: words
  classes: 7
  trials: 100
  conditions: [visual, auditory]
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  epoch_s: [-0.2, 1.0]
  signal: 0.45
data:
  files: ../data/words_7/s01_{condition}.edf
  epoch_s: [-0.2, 1.0]
split: {tests_per_class: 5}
analyses:                    # each key given here replaces the one above
  - name: 7 visual words
    conditions: visual
    grid: &visual            # 15 x 3 x 13 x 5 = 2,925 recipes
      sensors: all_pairs
      low_hz: [1, 2, 3]
      width_hz: {from: 4, to: 16, step: 1}
      start_s: 0.05
      end_s: {from: 0.5, to: 0.9, step: 0.1}
  - name: 7 auditory words
    conditions: auditory
    grid:                    # 15 x 4 x 12 x 5 = 3,600 recipes
      sensors: all_pairs
      low_hz: [0.5, 1, 2, 3]
      width_hz: {from: 4, to: 15, step: 1}
      start_s: 0.05
      end_s: {from: 0.5, to: 0.9, step: 0.1}
  - name: 7 visual words, single trials
    conditions: visual
    split: {tests_per_class: single}
    grid: *visual
