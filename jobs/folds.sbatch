#!/usr/bin/env bash
# jobs/submit folds STORE RUNS [OPTION...]
# Trains every fold, into RUNS/fold-K, and requeues itself until their pooled scores are in RUNS.
#SBATCH --job-name=voxtrain-folds
#SBATCH --output=voxtrain-folds-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

need_words 2 "jobs/submit folds STORE RUNS [OPTION...]" "$@"
# Each task of an array would train all the folds, in the same folders.
[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || {
  say "one job trains every fold, so leave out --array; for one fold, submit train-gpu or train-cpu with --fold K"
  exit $USAGE_STATUS
}
run_to_the_end "$2" train "$@" --fold each
