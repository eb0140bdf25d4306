#!/usr/bin/env bash
# jobs/submit train-gpu STORE RUN [OPTION...]
# Trains on one or many GPU nodes, a rank a GPU, and requeues itself until it is done.
#SBATCH --job-name=voxtrain-train-gpu
#SBATCH --output=voxtrain-train-gpu-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

need_words 2 "jobs/submit train-gpu STORE RUN [OPTION...]" "$@"
run_to_the_end "$2" train --device cuda "$@"
