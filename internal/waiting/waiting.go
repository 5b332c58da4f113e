// Package waiting words the one line that each job gets while it waits for us. It is written for a student,
// and every user can read it, so it has only our own fixed words.
//
// A line follows from what is so now. Slurm keeps the last one, so nothing else need remember it.
package waiting

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// untimed is how long a node may take before it counts as late, if none of its kind has been timed.
const untimed = 15 * time.Minute

// Facts is what the lines go by.
type Facts struct {
	Now    time.Time
	Nodes  cluster.Nodes
	Status map[hostlist.Name]pool.Status
	// Usual returns how long a job waits for a new node like this one, or zero if that is not known.
	Usual func(hostlist.Name) time.Duration

	Jobs   []cluster.JobRecord
	Offers cluster.Offers // only needed if NeedsOffers says so
}

// Comments returns our part of the comment of each job that can still read it. That is empty if the job
// does not wait for us.
func (f Facts) Comments() (_ map[cluster.JobID]string, changed bool) {
	comments, choices := map[cluster.JobID]string{}, map[cluster.Fit]choice{}
	for _, job := range f.Jobs {
		var line string
		switch {
		case job.Ended(), job.State == cluster.Ending, job.Nodes.Any(f.isFailing): // the last line says why
			continue
		case job.State == cluster.Configuring:
			line = f.ofConfiguring(job)
		case job.State == cluster.Pending:
			line = f.ofPending(job, choices)
		}
		if line != "" {
			line = cluster.ReasonPrefix + line
		}
		comments[job.ID], changed = line, changed || line != job.Comment
	}
	return comments, changed
}

func (f Facts) isFailing(name hostlist.Name) bool { return f.Status[name].Failure != nil }

func (f Facts) ofConfiguring(job cluster.JobRecord) string {
	lacking := job.Nodes.Filter(func(name hostlist.Name) bool { return !f.Nodes[name].On() })
	if len(lacking) == 0 {
		return ""
	}
	var usual time.Duration
	for _, name := range lacking.Sorted() {
		if line := delayOf(f.Status[name]); line != "" {
			return line
		}
		usual = max(usual, f.Usual(name))
	}
	starting := "Starting a node for you; "
	if len(job.Nodes) > 1 {
		starting = "Starting your nodes; "
	}
	switch late := cmp.Or(usual, untimed)*3/2 + time.Minute; {
	case !job.Start.IsZero() && f.Now.Sub(job.Start) > late:
		return starting + "this is taking longer than usual"
	case usual == 0:
		return starting + "this takes a few minutes"
	}
	return starting + "about " + text.About(max(usual, time.Minute))
}

// delayOf says what keeps a node from coming up, if anything.
func delayOf(s pool.Status) string {
	const delayed = "Your node is delayed: %s; still trying"
	switch {
	case s.Obstacle != nil && s.Code != pool.ForEndingRun: // the next run follows that one at once
		return fmt.Sprintf(delayed, reason.Words(s.Obstacle.Cause))
	case s.Setback == nil:
		return ""
	case s.Setback.Cause.Quota:
		return "The cloud is full; making room for your node"
	case s.Setback.Delays:
		return fmt.Sprintf(delayed, reason.Words(s.Setback.Cause))
	}
	return ""
}

func (f Facts) clock(t time.Time) string {
	t = t.In(f.Now.Location())
	if t.Sub(f.Now) < 12*time.Hour {
		return t.Format("15:04")
	}
	return t.Format(text.DateLayout(t, f.Now) + " 15:04")
}
