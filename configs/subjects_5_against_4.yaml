# Simulated. 48 sentences: prototypes from five people, test samples from four others.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/subjects_9
  classes: 48
  subjects: 9
  trials: 5
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  signal: 0.3
data:
  files: ../data/subjects_9/s{subject}.edf
  epoch_s: [-0.2, 3.0]
split:
  kind: across_subjects
  prototypes: [01, 02, 03, 04, 05]
  tests: [06, 07, 08, 09]
  pool: true                 # as Suppes did: the four make one test sample of each sentence
grid:                        # 15 x 7 x 10 x 5 x 4 = 21,000 recipes
  sensors: all_pairs
  low_hz: {from: 0.5, to: 2, step: 0.25}
  width_hz: {from: 3.25, to: 21.25, step: 2}
  start_s: {from: 0.06, to: 0.3, step: 0.06}
  end_s: {from: 1.6, to: 2.2, step: 0.2}
