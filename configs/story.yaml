# Simulated. Two stories of 50 s are each heard four times, and cut into stretches of 4 s.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/story
  stimuli: stories
  classes: 2
  trials: 4
  content: speech            # also writes stimuli/: WAV files, TextGrids and a word table
  epoch_s: [0, 50]
  rate_hz: 125
  signal: 0.4
data:
  files: ../data/story/*.edf
  labels: story *
  epoch_s: [0, 50]
  stretches: {seconds: 4, skip_s: 2}
analyses:
  - name: from other hearings
    decoder: whitened
  - name: from sound and words   # the stretches that are tested were never in training
    decoder: {kind: from_stimulus, files: ../data/story/stimuli}
