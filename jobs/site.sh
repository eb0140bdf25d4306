# shellcheck shell=bash disable=SC2034
# Your cluster's settings: the only file to edit. VOXTRAIN_SITE may name a copy kept elsewhere.

# Options for sbatch. Add --account, --partition and --qos as your site needs.
GPUS_PER_NODE=8
GPU_JOB=(--time=4:00:00 --nodes=1 --gpus-per-node="$GPUS_PER_NODE" --ntasks-per-node="$GPUS_PER_NODE"
  --cpus-per-task=8 --mem=0)
# For training without GPUs: a rank for each socket or two is usually best.
CPU_JOB=(--time=4:00:00 --nodes=1 --ntasks-per-node=2 --cpus-per-task=16 --mem=0)
# Packing runs one thread in each rank, and a rank holds a few cases.
PACK_JOB=(--time=4:00:00 --ntasks=16 --mem-per-cpu=8G)

# How many seconds before its time limit a job is told to checkpoint. Slurm may be a minute early.
WARNING_SECONDS=180
# A job gives up after this many starts in a row that got nothing done.
MOST_IDLE_STARTS=3

SRUN=(srun --mpi=pmix)
# For a container: VOXTRAIN=(apptainer exec --nv /path/to/voxtrain.sif voxtrain)
VOXTRAIN=(voxtrain)

# Runs at the start of each job. Load modules and set NCCL_* variables here.
load_environment() {
  local file
  # That of a checkout, or of an installation.
  for file in "$VOXTRAIN_JOBS"/../{build/,}env.sh; do
    # shellcheck disable=SC1090
    [[ ! -f $file ]] || . "$file"
  done
}
