# Simulated. Each of 120 sentences is heard once, so there is nothing to average. Its prototype is
# predicted from its sound and words, by a model that was trained on other sentences.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/sentences_once
  classes: 120
  trials: 1
  content: speech            # also writes stimuli/: WAV files, TextGrids and a word table
  rate_hz: 125
  signal: 0.5
data:
  files: ../data/sentences_once/*.edf
  epoch_s: [-0.2, 3.0]
  labels: "* is *"
decoder:
  kind: from_stimulus
  files: ../data/sentences_once/stimuli   # each file is named by its sentence's label
