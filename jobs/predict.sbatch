#!/usr/bin/env bash
# jobs/submit predict RUN INPUT OUTPUT [OPTION...]
# Predicts a folder of scans. A requeued job keeps the masks that are finished.
#SBATCH --job-name=voxtrain-predict
#SBATCH --output=voxtrain-predict-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

need_words 3 "jobs/submit predict RUN INPUT OUTPUT [OPTION...]" "$@"
run_to_the_end "$3" predict "$@"
