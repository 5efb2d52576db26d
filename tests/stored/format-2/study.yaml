# simulated.edf is from `brainrec simulate`.
data:
  files: simulated.edf
  epoch_s: [-0.2, 1]
permutations: 199
analyses:
  - name: sensors
    beside: default
    grid: {sensors: [C4-T6, Cz], low_hz: [1, 2], width_hz: [4, 8], start_s: 0.1, end_s: [0.5, 0.8]}
  - name: whitened
