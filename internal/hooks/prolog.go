package hooks

import (
	"path/filepath"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
)

// Prolog is the name of our PrologSlurmctld.
const Prolog = "slurm-tfe-prolog"

// Prologs is the programs that PrologSlurmctld names, by whose they are.
type Prologs struct {
	Ours    []string
	Missing []string // ours by their names, but not installed
	Callers []string // the site's scripts that run ours
	Others  []string
}

// SortPrologs tells our prolog from the site's own.
func SortPrologs(programs []string) (p Prologs) {
	for _, program := range programs {
		switch {
		case filepath.Base(program) == Prolog && !executable(program):
			p.Missing = append(p.Missing, program)
		case filepath.Base(program) == Prolog:
			p.Ours = append(p.Ours, program)
		case namesProlog(program):
			p.Callers = append(p.Callers, program)
		default:
			p.Others = append(p.Others, program)
		}
	}
	return p
}

func namesProlog(script string) bool {
	content, _ := safefile.ReadText(script)
	return strings.Contains(commentLine.ReplaceAllString(content, ""), Prolog)
}

// CallPrologFrom says how to use our prolog with a site's own. A second line in slurm.conf will not do: before 24.05
// it replaces the first, and since then Slurm starts a job as soon as either has ended.
func CallPrologFrom(script, ours string) string {
	return "run " + ours + " at the end of " + script + ", when all else has succeeded"
}
