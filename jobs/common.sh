# shellcheck shell=bash
# What the job scripts share. VOXTRAIN_JOBS names this folder.
set -euo pipefail
# shellcheck source=jobs/site.sh
. "$VOXTRAIN_JOBS/site.sh"
# shellcheck source=jobs/site.sh
[[ -z ${VOXTRAIN_SITE:-} ]] || . "$VOXTRAIN_SITE"

# After `sbatch --export=NONE`, srun would pass on nothing of what load_environment sets.
[[ -z ${SLURM_JOB_ID:-} ]] || export SLURM_EXPORT_ENV=ALL

readonly USAGE_STATUS=2 PAUSED_STATUS=75

# srun does not inherit the job's cores in every release of Slurm. With --cpus-per-gpu the
# variable is unset, and any --cpus-per-task would override that option.
CORES=(${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})

say() { echo "job: $*" >&2; }

# need_words COUNT USAGE WORD...: there must be COUNT operands before any option.
need_words() {
  local count=$1 usage=$2 word
  shift 2
  for word in "${@:1:count}"; do [[ $word == -* ]] || ((count--)); done
  ((count == 0)) || {
    say "usage: $usage"
    exit $USAGE_STATUS
  }
}

# run_forwarding COMMAND...: sets `status`, and `signal` if one came. Each is passed on as USR1,
# which launchers hand to the ranks; at a TERM they would kill them before the checkpoint.
run_forwarding() {
  local child='' name
  signal='' status=0
  for name in USR1 TERM INT; do
    # shellcheck disable=SC2064
    trap "[[ \$signal == TERM ]] || signal=$name; kill -USR1 \$child 2>/dev/null || true" "$name"
  done
  "$@" &
  child=$!
  # A trap ends `wait` early, so wait until the child is really gone.
  while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
  wait "$child" || status=$?
  trap - USR1 TERM INT
}

# progress_of FOLDER: prints something that changes with each checkpoint, shard or prediction.
progress_of() {
  [[ ! -d $1 ]] || find "$(realpath -- "$1")" -maxdepth 2 \
    \( -name checkpoint.h5 -o -name 'shard-*.h5' -o -name '[!.]*.nii.gz' -o -name '[!.]*.png' -o -name '[!.]*.dcm' \) -printf '%P %T@\n' \
    -o -name '.predictions.stamps*' -printf '%f %s\n' | sort
}

# count_idle_starts FOLDER: fails once too many starts of this job in a row have found FOLDER
# unchanged. It counts at the start, so it also sees the restarts that Slurm makes by itself.
count_idle_starts() {
  local record=$1/.job-progress now before='' idle=0
  if [[ $1 == *://* ]]; then
    # What a bucket holds cannot be seen from here, so only the starts are counted.
    ((${SLURM_RESTART_COUNT:-0} < 10 * MOST_IDLE_STARTS)) && return
    say "giving up after $SLURM_RESTART_COUNT starts; see the errors above, or ask for more time"
    return 1
  fi
  now=$(progress_of "$1" | cksum | tr ' ' -)
  mkdir -p -- "$1"
  if ((${SLURM_RESTART_COUNT:-0} > 0)) && [[ -f $record ]]; then read -r before idle <"$record" || true; fi
  if [[ $now == "$before" ]]; then idle=$((idle + 1)); else idle=0; fi
  echo "$now $idle" >"$record"
  ((idle < MOST_IDLE_STARTS)) || {
    say "giving up: $idle starts in a row got nothing done in $1; see the errors above, or ask for more time"
    return 1
  }
}

# run_to_the_end FOLDER WORD...: runs voxtrain, which writes FOLDER, and requeues until it is done.
run_to_the_end() {
  local folder=$1 result
  shift
  load_environment
  count_idle_starts "$folder"
  result=$(mktemp)
  run_forwarding "${SRUN[@]}" --kill-on-bad-exit=1 "${CORES[@]}" "${VOXTRAIN[@]}" "$@" >"$result"
  # srun can exit with 0 when it failed to start the tasks, but a finished voxtrain prints its result.
  [[ $status != 0 || -s $result ]] || status=$PAUSED_STATUS
  cat "$result"
  rm "$result"

  ((status != 0)) || rm -f -- "$folder/.job-progress"
  # A TERM is a cancellation, or a preemption, which Slurm requeues by itself.
  if ((status == 0 || status == USAGE_STATUS)) || [[ $signal == TERM ]]; then exit "$status"; fi
  # A failure with nothing to resume from is bad input, far more often than a bad node.
  if ((status != PAUSED_STATUS)) && [[ -z $signal && -z $(progress_of "$folder") ]]; then exit "$status"; fi
  say "ended with status $status; requeueing"
  local job=$SLURM_JOB_ID
  [[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  scontrol requeue "$job"
  exit "$status"
}
