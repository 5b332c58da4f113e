package terraform

import "github.com/slurm-tfe/slurm-tfe/internal/hostlist"

// Queue is what the workspace's runs mean for our next one. An empty id means that
// no such run was seen.
type Queue struct {
	Destroying RunID // a destroy run that has yet to end
	Waiting    RunID // a run of ours that waits to be confirmed
	Applied    RunID // the newest run that applied, or had nothing to apply, and is not ours
	Destroyed  RunID // a destroy run that has ended, if no run has applied since
}

// Progress is how far a run's plan or apply has come.
type Progress struct {
	Applying bool // Finished starts again from 0 when this changes
	Finished int  // resources that were refreshed, read, created, changed or destroyed
	// Unfinished holds the nodes whose instances are being created, changed or destroyed.
	Unfinished hostlist.Set
}
