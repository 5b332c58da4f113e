package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Topic names the problems that are notified as one: a cause and its results. It stays the same,
// whatever their nodes and their wording are at the moment. The record of notifications stores it.
type Topic string

// Stopped is the topic of all that keeps every node from being built.
const Stopped Topic = "stopped"

// Settle is the Linger of a problem that may only seem to be over, between two tries.
const Settle = 10 * time.Minute

// Notice is what an administrator must hear about one topic.
type Notice struct {
	Topic Topic        `json:"key"`
	Code  Code         `json:"code,omitempty"` // of the problem that gives it its words
	Title string       `json:"title"`
	Cause *fault.Cause `json:"cause"`
	Nodes hostlist.Set `json:"nodes,omitempty"`
	Since time.Time    `json:"since"`
	More  string       `json:"more,omitempty"` // the command that shows more of it

	// Grace is how long it must last before anyone is told.
	Grace time.Duration `json:"-"`
	// Linger is how long it must be absent to have ended, so that one that comes and
	// goes is one problem. With EndsOnReady, a node of its own that comes up ends it too.
	Linger      time.Duration `json:"linger"`
	EndsOnReady bool          `json:"ends_on_ready,omitempty"`
	Once        bool          `json:"once,omitempty"` // it is news, with no end to tell of
	Daily       bool          `json:"-"`              // it is repeated each day

	Codes         []Code          `json:"-"` // of all its problems
	Waiting, Lost []cluster.JobID `json:"-"` // the jobs that feel it
}

func (c *check) notices(problems []Problem) (notices []Notice) {
	byTopic := map[Topic][]Problem{}
	for _, p := range problems {
		if p.Code.isSent() {
			byTopic[p.Topic()] = append(byTopic[p.Topic()], p)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		notices = append(notices, c.notice(byTopic[topic]))
	}
	return notices
}

// notice takes its words from the first cause that is due, or else from the first result that is.
func (c *check) notice(problems []Problem) Notice {
	rank := func(p Problem) (rank int) {
		if !c.isDue(p) {
			rank += 2
		}
		if p.Code.IsResult() {
			rank++
		}
		return rank
	}
	lead := slices.MinFunc(problems, func(a, b Problem) int { return rank(a) - rank(b) })
	row := lead.Code.Row()
	n := Notice{
		Topic: lead.Topic(), Code: lead.Code, Title: cmp.Or(lead.title, row.Title), Cause: new(*lead.Cause),
		Nodes: hostlist.Set{}, Since: lead.Since, More: moreAbout(lead), Grace: c.grace(lead), Linger: linger(lead),
		EndsOnReady: lead.filing.ofKind, Once: row.Repeat != UntilItEnds, Daily: row.Repeat != Never,
	}
	var evidence []string // it comes first, where it is never cut off
	if lead.Run != "" {
		evidence = append(evidence, "Run: "+c.Policy.RunPage+string(lead.Run))
	}
	for _, p := range problems {
		n.Codes = append(n.Codes, p.Code)
		maps.Copy(n.Nodes, p.Nodes)
		if len(p.Jobs) > 0 {
			evidence = append(evidence, "Jobs: "+p.What)
		}
		if p.Detail != "" {
			evidence = append(evidence, p.Detail)
		}
	}
	n.Cause.Evidence = append(evidence, n.Cause.Evidence...)
	n.Waiting, n.Lost = c.jobsOf(n)
	return n
}

func (c *check) isDue(p Problem) bool { return c.Now.Sub(p.Since) >= c.grace(p) }

// isRejection reports whether the workspace turns us away. One look shows that this has begun, or ended.
func (p Problem) isRejection() bool { return fault.Is(p.Cause, fault.Token, fault.Claim) }

func (c *check) grace(p Problem) time.Duration {
	switch {
	case p.isRejection():
		return 0
	case p.Code == UnmetOrder && p.Cause.Kind != fault.Stuck: // a spare or a node may be back in a moment
		return min(Settle/2, c.Policy.GiveUpAfter)
	case p.Code.Row().Patient:
		return c.Policy.GiveUpAfter
	}
	return 0
}

func linger(p Problem) time.Duration {
	switch own := p.Code.Row().Linger; {
	case p.filing.ofKind: // the end of a hold proves nothing
		return day
	case own == noLinger, p.isRejection():
		return 0
	default:
		return cmp.Or(own, Settle)
	}
}

// jobsOf returns the jobs that wait, or have been lost, while the notice's nodes cannot start.
func (c *check) jobsOf(n Notice) (waiting, lost []cluster.JobID) {
	concerns := func(kind hostlist.Kind) bool {
		return n.Topic == Stopped || n.Topic == underKind(kind).topic || slices.Contains(n.Codes, JobsWaiting)
	}
	for id, wait := range c.next.Waiting {
		if concerns(wait.Kind) {
			waiting = append(waiting, id)
		}
	}
	for id, l := range c.next.Lost {
		onItsNodes := l.Nodes.Any(func(name hostlist.Name) bool {
			return n.Nodes.Has(name) || concerns(c.Policy.Kinds.Of(name))
		})
		if onItsNodes && l.At.After(n.Since.Add(-2*time.Minute)) { // reconcile sees a problem up to a minute late
			lost = append(lost, id)
		}
	}
	return waiting, lost
}

// moreAbout returns the command that shows more of the problem.
func moreAbout(p Problem) string {
	switch own := p.Code.Row().More; {
	case own != "" && len(p.Nodes) > 0:
		return strings.ReplaceAll(own, "{node}", string(p.Nodes.Sorted()[0]))
	case own != "":
		return own
	case p.Topic() == Stopped:
		return "slurm-tfe doctor"
	}
	return "slurm-tfe status"
}
