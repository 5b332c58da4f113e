// Command slurm-tfe-suspend is Slurm's SuspendProgram.
package main

import (
	"os"

	"github.com/slurm-tfe/slurm-tfe/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Suspend)) }
