# Real: which of 12 four-second stretches of speech did each of nine people hear? Recorded by
# Fuglsang, Wong and Hjortkjær (zenodo.org/record/1199011).
# Get it first:  .venv/bin/python scripts/get_data.py speech [--from FOLDER]
data:
  files: ../data/speech/DTU_S{subject}_{run}-epo.fif
  labels: story
  epoch_s: [0, 50]
  stretches: {seconds: 4, skip_s: 2}
per_subject: false
analyses:
  - name: from the envelope    # the stretches that are tested were never in training
    decoder: {kind: from_stimulus, files: ../data/speech/story.npy, rate_hz: 64}
  - name: from other hearings and listeners
    decoder: {kind: whitened, borrow: true}
