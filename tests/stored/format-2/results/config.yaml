paths_from: [.., /study]
name: study
data:
  files: simulated.edf
  rate_hz: auto
  epoch_s: [-0.2, 1.0]
  labels: null
  events: null
  channels: null
  unit: null
  label_column: null
  item_column: null
  keep: {}
  words: null
  trigger_mask: null
  trigger_delay_s: 0.0
  onset_marker: null
  onset_number: 1
  repeats_within_s: 0.0
  reject_volts: null
  reference: null
  stretches: null
  table_encoding: utf-8-sig
  annotation_encoding: utf-8
subjects: null
conditions: null
classes: null
per_subject: true
order_known: true
split:
  kind: auto
  by: auto
  folds: 5
  prototypes: null
  tests: null
  tests_per_class: auto
  relabel: auto
  pool: false
  allow_confounded: false
  partitions: null
  new_searches: auto
grid: null
decoder: null
confirm: null
beside: auto
refine: null
permutations: 199
seed: 0
review:
  controls: [before_onset, eyes, sentence_length, word_onsets]
  averaging_curve: true
  other_splits: null
  response_s: null
time_course:
  permutations: null
  generalize: false
searchlight: null
distances: null
priors:
  null_mass: 0.5
  point_rate: null
model: prototypes
simulate: null
analyses:
- name: sensors
  split:
    kind: within_subject
    by: auto
    folds: 5
    prototypes: null
    tests: null
    tests_per_class: auto
    relabel: auto
    pool: false
    allow_confounded: false
    partitions: null
    new_searches: auto
  grid:
    sensors: [C4-T6, Cz]
    max_sd: null
    low_hz: [1.0, 2.0]
    width_hz: [4.0, 8.0]
    sines: null
    start_s: [0.1]
    end_s: [0.5, 0.8]
    lag_s: null
    word_fraction: null
    order: 4
  decoder: null
  confirm: null
  beside: default
- name: whitened
  split:
    kind: cross_validated
    by: auto
    folds: 5
    prototypes: null
    tests: null
    tests_per_class: auto
    relabel: auto
    pool: false
    allow_confounded: false
    partitions: null
    new_searches: auto
  grid: null
  decoder:
    kind: whitened
    band_hz: [0.0, 40.0]
    window_s: null
    borrow: auto
    sensors: null
  confirm: null
  beside: search
sweep: {}
recipes_per_job: 500000
input_checksums:
  simulated.edf: cb24eaf7dec7dedd735732b9049b9a80161fb6a18d7fff8e17808839a3190942
