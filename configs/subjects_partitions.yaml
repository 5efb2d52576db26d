# Simulated. Was 5 against 4 a lucky choice? Every other partition of the nine people answers
# that, as in Suppes's Figures 9 and 10.
simulate:                    # written on the first run; for your own data, delete this section
  folder: ../data/subjects_9
  classes: 48
  subjects: 9
  trials: 5
  channels: [Fp1, T3, C3, C4, P4, T6]
  rate_hz: 125
  signal: 0.3
data:
  files: ../data/subjects_9/s{subject}.edf
  epoch_s: [-0.2, 3.0]
analyses:
  - name: all 510 partitions
    split: {kind: across_subjects, partitions: all, pool: true}
    grid:                    # one recipe, which must be fixed without a look at these recordings
      sensors: C4-T6
      low_hz: 1
      width_hz: 14
      start_s: 0.18
      end_s: 2.2
  - name: leave one subject out
    split: {kind: across_subjects, partitions: leave_one_out}
    grid:                    # with a whole grid, the other subjects choose each one's recipe
      sensors: all_pairs
      low_hz: [0.5, 1, 2]
      width_hz: [4, 8, 14]
      start_s: [0.06, 0.18]
      end_s: [1.6, 2.2]
