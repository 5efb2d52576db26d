# Real: one person moving, or imagining moving, the left or the right hand (Schalk et al. 2004).
# Get it first:  .venv/bin/python scripts/get_data.py eegmmidb [--from FOLDER]
# The cue is on the left or the right of the screen, so see what the eye control has to say.
data:
  files: ../data/eegmmidb/S001R{run}.edf
  epoch_s: [-0.5, 4.0]
  labels: {T1: left, T2: right}    # T0 is rest, and no class
grid:
  - sensors: single                # Suppes's method
    low_hz: [0.3, 1, 2]
    width_hz: [2.7, 8, 20]
    start_s: [0, 0.2]
    end_s: [1, 2, 4]
  - sensors: whitened              # all channels at once; the two grids share one p-value
    low_hz: 0
    width_hz: 30
    start_s: 0
    end_s: 4
