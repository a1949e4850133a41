#!/usr/bin/env bash
# Analyse a catalog as a Slurm job array, and merge the shards once all have finished.
#
#     scripts/slurm_array.sh SHARDS results.h5 INPUT... [options of onoff run]
#
# Run it on a login node, where `onoff` is on the path. sbatch takes the resources from its own
# variables, as in: SBATCH_PARTITION=gpu SBATCH_GRES=gpu:1 SBATCH_TIMELIMIT=2:00:00
#
# If a task is killed or runs out of time, run the same line again: finished shards are skipped,
# and the others continue from their finished parts.
set -euo pipefail

case "${1:-}" in
--task)
    shards=$2 output=$3
    shift 3
    shard="$output.shard-$SLURM_ARRAY_TASK_ID-of-$shards"
    exec onoff run "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" -o "$shard"
    ;;
--merge)
    shards=$2 output=$3
    onoff merge "$output".shard-*-of-"$shards" -o "$output"
    rm -- "$output".shard-*-of-"$shards"
    ;;
*)
    if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
        echo "usage: $0 SHARDS results.h5 INPUT... [options of onoff run]" >&2
        exit 2
    fi
    if [[ -e $2 ]]; then
        echo "error: $2 exists; choose another name, or remove it." >&2
        exit 1
    fi
    array=$(sbatch --parsable --job-name=onoff --requeue --array="0-$(($1 - 1))" \
        --cpus-per-task="${ONOFF_CPUS:-8}" --mem="${ONOFF_MEMORY:-4G}" "$0" --task "$@")
    # --parsable prints "ID" or "ID;CLUSTER".
    sbatch --job-name=onoff-merge --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes \
        --mem=2G "$0" --merge "$1" "$2"
    ;;
esac
