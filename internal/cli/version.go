package cli

import "github.com/spf13/cobra"

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of slurm-tfe",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { a.out.say("%s version %s", a.program, Version()) },
	}
}
