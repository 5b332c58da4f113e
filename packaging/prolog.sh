#!/bin/sh
# Slurm's PrologSlurmctld, from slurm-tfe. A prolog that fails requeues its job, and
# slurmctld may not start while it is missing. So this file stays when slurm-tfe is
# removed, and then does nothing. Delete it once slurm.conf no longer names it.
"${0%/*}/../libexec/slurm-tfe/slurm-tfe-prolog"
exit 0
