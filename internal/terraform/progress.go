package terraform

import (
	"io"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Progress is how far a run's plan or apply has come.
type Progress struct {
	Finished int // resources that were refreshed, read, created, changed or destroyed
	// Unfinished holds the nodes whose instances are being created, changed or destroyed.
	Unfinished hostlist.Set
}

// ReadProgress returns what the log of a plan or an apply shows so far.
func ReadProgress(log io.Reader, instance Address) Progress {
	progress := Progress{Unfinished: hostlist.Set{}}
	scan(log, func(e event) {
		switch e.kind {
		case started:
			if name, ok := instance.node(e.address); ok {
				progress.Unfinished.Add(name)
			}
		case completed, errored, refreshed:
			name, _ := instance.node(e.address)
			delete(progress.Unfinished, name)
			progress.Finished++
		default:
		}
	})
	return progress
}
