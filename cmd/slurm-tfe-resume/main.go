// Command slurm-tfe-resume is Slurm's ResumeProgram.
package main

import (
	"os"

	"github.com/slurm-tfe/slurm-tfe/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Resume)) }
