# Simulated. Do the words' contents tell 100 sentences apart, or only their timing?
# The report draws the rate against word_fraction (Suppes's β, Figure 11), and its word-onset
# control says how much the timing alone explains.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/word_timing
  classes: 100
  trials: 10
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  content: words             # a wave of each sentence's own follows each of its words,
  lag_s: 0.2                 # this much later,
  word_fraction: 1.25        # and lasts this share of the word
  signal: 0.62
data:
  files: ../data/word_timing/*.edf   # timings are in `word/...` annotations; for a table, add words:
  epoch_s: [-0.2, 3.6]
grid:                        # 3 x 2 x 3 x 5 x 16 = 1,440 recipes
  sensors: [C4-T6, P4-T6, C3-T3]
  low_hz: [1, 2]
  width_hz: [6, 10, 20]
  lag_s: {from: 0.1, to: 0.3, step: 0.05}             # α
  word_fraction: {from: 0.125, to: 2, step: 0.125}    # β
