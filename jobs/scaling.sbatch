#!/usr/bin/env bash
# jobs/submit scaling [OPTION...]
# Strong scaling: times one global batch on 1, 2, 4... of the nodes. Options go to `bench step`:
# with a --batch-size below the ranks, or with --split, they share samples.
#SBATCH --job-name=voxtrain-scaling
#SBATCH --output=voxtrain-scaling-%j.out
VOXTRAIN_JOBS=${VOXTRAIN_JOBS:-$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -n '1s|/[a-z-]*\.sbatch.*||p')}
# shellcheck source=jobs/common.sh
. "$VOXTRAIN_JOBS/common.sh"

load_environment
readonly all_nodes=$SLURM_JOB_NUM_NODES
readonly ranks_per_node=$((${SLURM_NTASKS:-$all_nodes} / all_nodes))

# Prints the samples a second, and the ranks that shared each.
rate_on() {
  "${SRUN[@]}" --nodes="$1" --ntasks=$(($1 * ranks_per_node)) "${CORES[@]}" \
    "${VOXTRAIN[@]}" bench step --json --patch-size 128 --batch-size $((2 * all_nodes * ranks_per_node)) "${@:2}" |
    sed -nE 's/.*"(samples_per_second|split)": ([^,]*).*/\2/p' | paste -s
}

echo "nodes  ranks  samples/s  efficiency"
nodes=1
while true; do
  measured=$(rate_on "$nodes" "$@")
  read -r rate split <<<"$measured"
  awk -v nodes="$nodes" -v each="$ranks_per_node" -v rate="$rate" -v first="${first_rate:=$rate}" \
    'BEGIN { printf "%5d %6d %10.2f %10.0f%%\n", nodes, nodes * each, rate, 100 * rate / (nodes * first) }'
  ((split == 1)) || say "on $nodes nodes, $split ranks shared each sample"
  ((nodes < all_nodes)) || break
  nodes=$((2 * nodes < all_nodes ? 2 * nodes : all_nodes))
done
