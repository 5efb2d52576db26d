# Simulated. Do 8 pictures evoke the same waves as their names? Both directions, pooled over four
# people who blink, with and without censoring: 24 test samples, as in Suppes's Table 2.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/images_names
  stimuli: pictures
  classes: 8
  subjects: 4
  trials: 24
  channels: [Fp1, F7, F3, T3, C3, C4]
  place: F7-C3               # near the eyes, where blinks matter
  rate_hz: 125
  epoch_s: [-0.2, 1.0]
  signal: 0.33
  blink: 30
  blinks_per_minute: 20
data:
  files: ../data/images_names/s{subject}_{condition}.edf
  epoch_s: [-0.2, 1.0]
analyses:                    # all four use the same trials, so read their corrected p
  - name: names to pictures
    split: &there
      {kind: across_conditions, prototypes: name, tests: picture, pool: true, tests_per_class: 3}
    grid: &plain             # 15 x 7 x 10 x 7 x 10 = 73,500 recipes
      sensors: all_pairs
      low_hz: {from: 0.5, to: 3.5, step: 0.5}
      width_hz: {from: 3, to: 12, step: 1}
      start_s: {from: 0, to: 0.24, step: 0.04}
      end_s: {from: 0.44, to: 0.8, step: 0.04}
  - name: names to pictures, censored
    split: *there
    grid: &censored          # x 20 = 1,470,000 recipes
      <<: *plain
      max_sd: {from: 0.6, to: 2.5, step: 0.1}         # α
  - name: pictures to names
    split: &back
      {kind: across_conditions, prototypes: picture, tests: name, pool: true, tests_per_class: 3}
    grid: *plain
  - name: pictures to names, censored
    split: *back
    grid: *censored
