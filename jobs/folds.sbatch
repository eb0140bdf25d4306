#!/usr/bin/env bash
# jobs/submit folds STORE RUNS [OPTION...]
# Trains five folds as an array, into RUNS/fold-0 to RUNS/fold-4.
#SBATCH --job-name=voxtrain-folds
#SBATCH --output=voxtrain-folds-%A-%a.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
#SBATCH --array=0-4
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

need_words 2 "jobs/submit folds STORE RUNS [OPTION...]" "$@"
fold=fold-$SLURM_ARRAY_TASK_ID
run=$2/$fold
options=() previous=''
for word in "${@:3}"; do
  # Each fold needs a backup of its own.
  [[ $previous != --backup-to && $word != --backup-to=* ]] || word=${word%/}/$fold
  # Another fold's weights would have been trained on this one's validation cases.
  [[ $previous != --init-from && $word != --init-from=* || ! -e ${word#--init-from=}/$fold ]] || word=${word%/}/$fold
  options+=("$word")
  previous=$word
done
run_to_the_end "$run" train "$1" "$run" --fold "$SLURM_ARRAY_TASK_ID" "${options[@]}"
