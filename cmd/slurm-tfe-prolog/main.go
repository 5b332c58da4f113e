// Command slurm-tfe-prolog is Slurm's PrologSlurmctld. It always exits 0.
package main

import "github.com/slurm-tfe/slurm-tfe/internal/prolog"

func main() { prolog.Main() }
