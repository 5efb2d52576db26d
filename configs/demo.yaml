# The simulated 100-sentence study that `make run` writes into data/demo and analyses.
# Its sentences differ at C4-T6, from 2 to 8 Hz, between 180 and 1980 ms.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/demo
  band_hz: [2, 8]
  signal: 0.55               # 0 leaves nothing to find
  alpha: 3                   # a strong 10 Hz rhythm, which the band has to avoid

data:
  files: ../data/demo/*.edf
  epoch_s: [-0.2, 3.0]

# 15 sensors x 70 bands x 20 windows = 21,000 recipes.
grid:
  sensors: [Fp1-F7, Fp2-F8, F7-T3, F8-T4, F3-C3, F4-C4, Fz-Cz, C3-T5, C4-T6, Cz-Pz,
            T3-T5, T4-T6, P3-O1, P4-O2, Pz-Oz]
  low_hz: {from: 0.5, to: 3.5, step: 0.5}
  width_hz: {from: 2, to: 20, step: 2}
  start_s: {from: 0.06, to: 0.42, step: 0.12}
  end_s: {from: 1.2, to: 2.8, step: 0.4}

beside: default              # also the whitened decoder, cross-validated on every trial

permutations: 9999
seed: 0
