#!/usr/bin/env bash
# jobs/submit pack DATASET STORE [OPTION...]
# Packs a dataset. A requeued job keeps the shards that are finished.
#SBATCH --job-name=voxtrain-pack
#SBATCH --output=voxtrain-pack-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

need_words 2 "jobs/submit pack DATASET STORE [OPTION...]" "$@"
run_to_the_end "$2" pack "$@"
