#!/usr/bin/env bash
# jobs/submit train-cpu STORE RUN [OPTION...]
# Trains on one or many CPU nodes, and requeues itself until it is done.
#SBATCH --job-name=voxtrain-train-cpu
#SBATCH --output=voxtrain-train-cpu-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

need_words 2 "jobs/submit train-cpu STORE RUN [OPTION...]" "$@"
run_to_the_end "$2" train --device cpu "$@"
