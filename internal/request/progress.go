package request

import (
	"cmp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Standing is how far a request has come for one node.
type Standing struct {
	Word string // a phase, or how it ended
	Note string
	Run  terraform.RunID

	Reached bool // the request has got to the workspace, or never will
	Ended   bool
	Failure Failure
}

// Failure is a cause in a form that == can compare.
type Failure struct {
	Kind       fault.Kind
	Text, Next string
}

// Failed reports whether the request has ended badly for the node.
func (s Standing) Failed() bool { return s.Failure.Text != "" }

// Group is the nodes that have the same Standing.
type Group struct {
	Standing
	Nodes hostlist.Set
}

// Progress is where the nodes of a resume, a suspend or a recover stand.
type Progress []Group

// Reached reports whether the request has got to the workspace for every node, or never will.
func (p Progress) Reached() bool {
	return !slices.ContainsFunc(p, func(g Group) bool { return !g.Reached })
}

// AwaitsRunID reports whether the request has been taken, and nothing keeps its run from being queued now.
func (p Progress) AwaitsRunID() bool {
	return slices.ContainsFunc(p, func(g Group) bool {
		return !g.Reached && g.Note == "" && g.Word != string(pool.PhaseRequested)
	})
}

// Ended reports whether the request has ended for every node.
func (p Progress) Ended() bool {
	return !slices.ContainsFunc(p, func(g Group) bool { return !g.Ended })
}

// Failed reports whether the request has failed for any node.
func (p Progress) Failed() bool { return slices.ContainsFunc(p, Group.Failed) }

// ProgressOf reads the progress of a request that the journal has taken.
func ProgressOf(r pool.Request, j journal.Journal, giveUpAfter time.Duration) (groups Progress) {
	pending := hostlist.Set{}
	if i := slices.IndexFunc(j.State.Requests, func(p pool.Request) bool { return p.ID == r.ID }); i >= 0 {
		pending = j.State.Requests[i].Nodes
	}
	ends := endsByNode(r, j.History)
	for _, name := range r.Nodes.Sorted() {
		end, over := ends[name]
		var s Standing
		switch status := j.State.Status(name); {
		case over:
			s = ended(end, r.Verb)
		case pending.Has(name):
			s = Standing{Word: string(pool.PhaseRequested)}
			if trouble := j.State.WorkspaceTrouble(); trouble != nil {
				s.Note = trouble.Cause.Text
			}
		case status.Working():
			s = underWay(status, giveUpAfter)
		default:
			s = ended(event.Event{Kind: event.Dropped, Text: "its end is no longer in the history"}, r.Verb)
		}
		if i := slices.IndexFunc(groups, func(g Group) bool { return g.Standing == s }); i >= 0 {
			groups[i].Nodes.Add(name)
		} else {
			groups = append(groups, Group{s, hostlist.Of(name)})
		}
	}
	return groups
}

// endsByNode returns the event that has ended the request for each node.
func endsByNode(r pool.Request, history []event.Event) map[hostlist.Name]event.Event {
	all := event.EndsOf(r.ID, history)
	if r.After != "" { // a node that is ready after a refusal of its recover has its old VM
		notRefused := func(e event.Event) bool { return e.Kind != event.Refused }
		all = append(all, slices.DeleteFunc(event.EndsOf(r.After, history), notRefused)...)
	}
	ends := map[hostlist.Name]event.Event{}
	for _, e := range all {
		for name := range e.Nodes {
			ends[name] = e
		}
	}
	return ends
}

func ended(e event.Event, verb pool.Verb) Standing {
	s := Standing{Word: string(e.Kind), Note: e.Text, Run: e.Run, Reached: true, Ended: true}
	if e.Kind.Outcome() != event.RequestSucceeded {
		s.Note, s.Failure = "", Failure{e.Cause, e.Text, e.Next}
	}
	if verb != pool.Resume {
		s.Run = ""
	}
	return s
}

func underWay(status pool.Status, giveUpAfter time.Duration) Standing {
	s := Standing{Word: string(status.Phase), Run: status.LastRun, Reached: status.Reached}
	if status.OwnRun {
		s.Run = status.Run.ID
	}
	var cause *fault.Cause
	switch o := status.Obstacle; {
	case status.Code == pool.ForClusterHold:
		cause, s.Run = o.Cause.Wrap("scaling has stopped"), cmp.Or(s.Run, o.Link)
	case o != nil:
		cause, s.Run = o.Cause, cmp.Or(o.Link, s.Run)
	case status.Setback != nil:
		cause = status.Setback.Told()
	default:
		return s
	}
	s.Note = cause.Text
	// A suspend is never given up, so a watcher would wait for ever.
	if status.Goal == pool.Down && !status.MayGoOn(time.Now(), giveUpAfter) {
		s.Note, s.Reached, s.Ended = "", true, true
		next := cmp.Or(cause.Next, "run slurm-tfe status")
		s.Failure = Failure{cause.Kind, cause.Text + "; the suspend stays pending", next}
	}
	return s
}
