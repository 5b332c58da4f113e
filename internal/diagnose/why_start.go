package diagnose

import (
	"fmt"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Start is when a job is expected to start.
type Start struct {
	At   time.Time `json:"at,omitzero"` // zero if no one can say
	Text string    `json:"text"`
}

func unknownStart(format string, args ...any) Start {
	return Start{Text: "not known, because " + fmt.Sprintf(format, args...)}
}

func (q *inquiry) usual(name hostlist.Name) KindTimes {
	if q.times == nil {
		q.times = map[hostlist.Kind]KindTimes{}
		for _, k := range TimesByKind(q.journal.Value.History, q.policy.Kinds) {
			q.times[k.Kind] = k
		}
	}
	return q.times[q.policy.Kinds.Of(name)]
}

func (q *inquiry) noHistory() string {
	if !q.journal.Known() {
		return "the history of earlier nodes cannot be read here"
	}
	return "there is no history for this kind of node yet"
}

// startOnceBuilt is for a job that has its nodes, and waits for the last of them.
func (q *inquiry) startOnceBuilt(job cluster.JobRecord) Start {
	state, last := q.state(), time.Time{}
	var slowest KindTimes
	for _, name := range job.Nodes.Sorted() {
		n := q.nodes.Value[name]
		if n.Registered() {
			continue
		}
		s := state.StatusIfResumed(name)
		coming := state.Status(name).Goal == pool.Up || n.Claimed() || q.requested(name) || !q.journal.Known()
		if !coming || s.Obstacle != nil || q.unattended {
			return unknownStart("its nodes cannot be built at present")
		}
		at, ok := readyAt(q.usual(name), s, q.now)
		if !ok {
			return unknownStart("%s", q.noHistory())
		}
		if at.After(last) {
			last, slowest = at, q.usual(name)
		}
	}
	if last.IsZero() {
		return Start{}
	}
	rest := q.restOfWait(slowest)
	usually := "this kind of node usually takes " + text.About(slowest.Total.median()+rest)
	if !last.After(q.now) {
		return Start{Text: "overdue; " + usually}
	}
	at := last.Add(rest)
	return Start{At: at, Text: fmt.Sprintf("at about %s; %s", q.when(at), usually)}
}

// startOfPending is for a job that waits for the end of a requeue, for holds, or for the scheduler.
func (q *inquiry) startOfPending(job cluster.JobRecord, c candidates) Start {
	free := job.Eligible
	needsClosed := waitsForNodes(job) || len(job.Required) > 0 || len(c.nodes)-len(c.closed) < job.NodeCount
	if len(c.closed) > 0 && needsClosed {
		// With enough open nodes, it must be a closed one that the job needs.
		needed := max(job.NodeCount-(len(c.nodes)-len(c.closed)), len(job.Required.Filter(c.closed.Has)), 1)
		if needed > len(c.holdEnds) {
			return unknownStart("no time is set for its nodes to return to service")
		}
		free = clock.Later(free, c.holdEnds[needed-1])
	}
	switch {
	case !free.After(q.now) && job.Start.After(q.now):
		return q.slurmsEstimate(job)
	case !free.After(q.now):
		return unknownStart("Slurm has no estimate yet")
	case c.anyUp:
		return Start{At: free, Text: "at " + q.when(free) + " at the earliest"}
	}
	at, ok := readyAt(q.usual(c.sample), pool.Status{}, free)
	if !ok {
		return Start{
			At: free, Text: fmt.Sprintf("after %s, plus the time to build a node; %s", q.when(free), q.noHistory()),
		}
	}
	at = at.Add(q.restOfWait(q.usual(c.sample)))
	return Start{At: at, Text: "at about " + q.when(at) + " at the earliest, with the time to build a node"}
}

func (v view) slurmsEstimate(job cluster.JobRecord) Start {
	return Start{At: job.Start, Text: "at " + v.when(job.Start) + ", by Slurm's estimate"}
}
