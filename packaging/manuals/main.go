// Command manuals writes the man pages and the shell completions of the four
// programs, from their own commands.
//
//	manuals FOLDER VERSION
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/slurm-tfe/slurm-tfe/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: manuals FOLDER VERSION")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "manuals:", err)
		os.Exit(1)
	}
}

func write(dir, version string) error {
	for _, kind := range []string{"man", "bash", "zsh", "fish"} {
		if err := os.MkdirAll(filepath.Join(dir, kind), 0o755); err != nil {
			return err
		}
	}
	for _, program := range cli.Programs {
		cmd, name := cli.Command(program), string(program)
		cmd.InitDefaultVersionFlag()
		cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + settingsText
		header := &doc.GenManHeader{Section: "1", Source: "slurm-tfe " + version, Manual: "slurm-tfe manual"}
		err := errors.Join(
			doc.GenManTree(cmd, header, filepath.Join(dir, "man")),
			cmd.GenBashCompletionFileV2(filepath.Join(dir, "bash", name), true),
			cmd.GenZshCompletionFile(filepath.Join(dir, "zsh", "_"+name)),
			cmd.GenFishCompletionFile(filepath.Join(dir, "fish", name+".fish"), true),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// settingsText is Markdown, from which cobra makes the page. The settings' flags
// are hidden, so without it no page would tell of them.
const settingsText = `

# SETTINGS
The first value that is not empty wins: flag, environment, slurm-tfe.yaml,
env.secrets, hiera, default. Both files are looked for beside $SLURM_CONF, else
in /etc/slurm. The example slurm-tfe.yaml, in /usr/share/slurm-tfe or under the
prefix of the install, explains every setting.`
