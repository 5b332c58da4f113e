// Command slurm-tfe is for people: it shows and controls how the cluster scales.
package main

import (
	"os"

	"github.com/slurm-tfe/slurm-tfe/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Tool)) }
