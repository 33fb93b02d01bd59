#!/usr/bin/env bash
# Usage: supervise.sh FOLDER SIGNAL SERVER [ARGUMENT...]
# Runs the server until standard input is closed. Then stops it with the signal, and removes its folder.
folder=$1
signal=$2
shift 2

"$@" &
read -r _

# The signal is repeated, because a server that has only just started may still ignore it.
while [[ -n $(jobs -rp) ]]; do
  kill -s "$signal" %1
  sleep 0.05
done
rm -rf "$folder"
