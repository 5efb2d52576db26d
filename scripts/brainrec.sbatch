#!/bin/bash
# Spread one config over a Slurm job array. Submit it where `brainrec` is on the PATH:
#
#     sbatch --array=1-8 scripts/brainrec.sbatch study.yaml --out results/study
#
# Every argument goes to `brainrec run`. Each task does one shard. The first also queues a plain
# run, which waits for the array, redoes whatever a failed task left, and writes the results.
# `brainrec run study.yaml --dry-run` says what to ask for below.
#
#SBATCH --job-name=brainrec
#SBATCH --array=1-4
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=02:00:00
#SBATCH --output=brainrec-%A_%a.log

set -euo pipefail
cores=${SLURM_CPUS_PER_TASK:-1}
shard=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / SLURM_ARRAY_TASK_STEP + 1))

if [[ $shard == 1 ]]; then
    printf '#!/bin/sh\nexec brainrec run "$@"\n' | sbatch \
        --job-name=brainrec-gather \
        --dependency="afterany:$SLURM_ARRAY_JOB_ID" \
        --partition="$SLURM_JOB_PARTITION" \
        ${SLURM_JOB_ACCOUNT:+--account="$SLURM_JOB_ACCOUNT"} \
        ${SLURM_MEM_PER_NODE:+--mem="$SLURM_MEM_PER_NODE"} \
        --cpus-per-task="$cores" \
        --time="$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%l | head -n 1)" \
        --output="brainrec-$SLURM_ARRAY_JOB_ID-gather.log" \
        /dev/stdin "$@" --jobs "$cores"
fi

exec brainrec run "$@" --jobs "$cores" --shard "$shard/$SLURM_ARRAY_TASK_COUNT"
