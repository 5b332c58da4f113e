// Command slurm-tfe-resume-fail is Slurm's ResumeFailProgram.
package main

import (
	"os"

	"github.com/slurm-tfe/slurm-tfe/internal/cli"
)

func main() { os.Exit(cli.Main(cli.ResumeFail)) }
