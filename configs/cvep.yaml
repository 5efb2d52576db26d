# Real: which of 20 flickering codes did each of five people look at (Thielen et al. 2021)?
# Get it first:  .venv/bin/python scripts/get_data.py cvep [--from FOLDER]
data:
  files: ../data/cvep/thielen2021_sub-{subject}-epo.fif
  epoch_s: [0, 4.2]                # two cycles of the code; the recordings hold five
  labels: code *
split: {tests_per_class: single}
grid:
  - sensors: [single, all_pairs]   # Suppes's method
    low_hz: [2, 4, 8]
    width_hz: [10, 20, 30]
    start_s: [0, 0.25]
    end_s: 4.2
  - sensors: whitened              # all channels at once; the two grids share one p-value
    low_hz: 0
    width_hz: 40
    start_s: 0
    end_s: 4.2
