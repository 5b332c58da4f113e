package doctor

import (
	"os"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/hooks"
	"github.com/slurm-tfe/slurm-tfe/internal/prolog"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

func prologFinding(conf *slurm.Conf) diagnose.Finding {
	const tick = "a job starts up to 30 seconds after its nodes are up"
	p, ours := hooks.SortPrologs(conf.Prologs), hooks.Path(hooks.Prolog)
	theirs := slices.Concat(p.Others, p.Callers)
	switch {
	case len(p.Missing) > 0:
		return failure("prolog", "the prolog %s is not an executable file, so slurmctld may not start", p.Missing[0]).
			WithNext("install it, or remove that line from slurm.conf")
	case len(p.Ours) > 0 && len(theirs) > 0:
		return warning("prolog", "slurm.conf has two prologs, so a job can start before %s has run", theirs[0]).
			WithNext("remove the line of %s, and %s", hooks.Prolog, hooks.CallPrologFrom(theirs[0], ours))
	case len(p.Ours)+len(p.Callers) > 0:
		if _, err := os.Stat(prolog.Folder(conf)); err != nil {
			return unchecked("prolog", "slurm.conf has the prolog, but nothing shows that it has run for a job").
				With(err.Error())
		}
		return passed("prolog", "slurm.conf has the prolog, and it has run")
	case len(theirs) > 0:
		return advice("prolog", tick).WithNext("to start it at once, %s", hooks.CallPrologFrom(theirs[0], ours))
	}
	return advice("prolog", tick).WithNext("to start it at once, add PrologSlurmctld=%s to slurm.conf", ours)
}
