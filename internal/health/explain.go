package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// This file attaches known causes to the results.

// explained attaches the likeliest known cause to a result that waits for nodes of the kind, and
// notifies the two as one. It leaves the result as it is if no cause is known.
func (c *check) explained(result Problem, kind hostlist.Kind) Problem {
	holdsThem := func(p Problem) bool { return p.Code == Held && p.Nodes.Any(c.isOfKind(kind)) }
	return result.causedBy(cmp.Or(
		c.cause(Problem.Stops), c.cause(holdsThem), c.lastFailure(kind, result.Nodes, result.Since), c.delay()))
}

func (c *check) isOfKind(kind hostlist.Kind) func(hostlist.Name) bool {
	return func(name hostlist.Name) bool { return c.Policy.Kinds.Of(name) == kind }
}

func (p Problem) causedBy(other *Problem) Problem {
	if other == nil {
		return p
	}
	p.Cause, p.Run, p.Scope = other.Cause, other.Run, max(p.Scope, other.Scope)
	if other.Code.isSent() {
		p.filing = filing{other.Topic(), other.filing.ofKind}
	}
	return p
}

func (c *check) cause(match func(Problem) bool) *Problem {
	if i := slices.IndexFunc(c.causes, match); i >= 0 {
		return &c.causes[i]
	}
	return nil
}

// delay returns what keeps every run waiting now, if anything.
func (c *check) delay() *Problem {
	if p := c.cause(Problem.Delays); p != nil || !c.blind() {
		return p
	}
	return new(ofCluster(ReconcileFailing, c.Failure))
}

// lastFailure returns what last went wrong for the kind since that time, unless that has ended. A kind's
// hold comes and goes while its fault lasts, and this is the cause in between.
func (c *check) lastFailure(kind hostlist.Kind, wanted hostlist.Set, since time.Time) *Problem {
	later := progress{built: hostlist.Set{}, ready: hostlist.Set{}}
	for _, e := range slices.Backward(c.History) {
		if e.At.Before(since) {
			break
		}
		later.add(e)
		if e.Kind != event.Failed || !e.Nodes.Any(c.isOfKind(kind)) || c.hasEnded(e, wanted, later) {
			continue
		}
		p := &Problem{Scope: max(e.Cause.Scope(), fault.KindScope), Cause: e.AsCause()}
		p.filing = c.filingOf(p.Cause, kind)
		if probe := c.lastProbe(e.Nodes); e.Cause == fault.Unreachable && probe != "" {
			p.Cause = p.Cause.WithEvidence("%s", probe)
		}
		if e.Cause != fault.Blocked { // or else the run is ours, and the one to look at is someone else's
			p.Run = e.Run
		}
		return p
	}
	return nil
}

// progress is what has gone well in a part of the history.
type progress struct {
	restarted    bool
	built, ready hostlist.Set
}

func (p *progress) add(e event.Event) {
	switch e.Kind {
	case event.Restarted:
		p.restarted = true
	case event.Built:
		maps.Copy(p.built, e.Nodes)
	case event.Ready:
		maps.Copy(p.built, e.Nodes)
		maps.Copy(p.ready, e.Nodes)
	default:
	}
}

// hasEnded reports whether later progress shows that the cause of a failure no longer keeps the wanted nodes away.
func (c *check) hasEnded(failure event.Event, wanted hostlist.Set, later progress) bool {
	if c.ofWorkspace(failure.AsCause()) {
		return later.restarted || len(later.built) > 0
	}
	if failure.Cause == fault.Unreachable { // the next VM may become ready, and fail too
		return !failure.Nodes.Any(c.hasUnreachableKind)
	}
	passed := later.built
	if failure.Cause == fault.Timeout || failure.Cause == fault.Registration { // those VMs were built too
		passed = later.ready
	}
	allPassed := func(nodes hostlist.Set) bool { return len(nodes) > 0 && len(nodes.Without(passed)) == 0 }
	return allPassed(failure.Nodes) || allPassed(wanted)
}

func (c *check) hasUnreachableKind(name hostlist.Name) bool {
	return c.State.MayBeUnreachable(c.Policy.Kinds.Of(name))
}

// filingOf returns how the failure of a node of the kind is notified.
func (c *check) filingOf(cause *fault.Cause, kind hostlist.Kind) filing {
	if c.ofWorkspace(cause) {
		return underStopped
	}
	return underKind(kind)
}

// ofWorkspace reports whether a node has failed for what would stop any other too: by the kind of the
// error, or because it has stopped the cluster or a call to the workspace. The cloud may deny only one kind.
func (c *check) ofWorkspace(cause *fault.Cause) bool {
	return cause.Kind.StopsAll() && cause.Kind != fault.Credentials ||
		slices.ContainsFunc(c.stops, func(e event.Event) bool { return fault.Same(cause, e.AsCause()) })
}

// stoppedSince reports whether scaling has been stopped at some time since then.
func (c *check) stoppedSince(since time.Time) bool {
	return len(c.stops) > 0 && !c.stops[0].At.Before(since)
}

// lastStops returns the newest events that tell of a held cluster, or of a call that failed.
func lastStops(history []event.Event) (stops []event.Event) {
	const enough = 20
	for _, e := range slices.Backward(history) {
		callFailed := e.Kind == event.Waiting && (e.Cause.StopsAll() || e.Cause == fault.Unknown)
		if len(stops) < enough && (callFailed || e.Kind == event.Stopped || e.Kind == event.Restarted) {
			stops = append(stops, e)
		}
	}
	return stops
}

// allowCatchingUp keeps the stalls that a stop has left behind with that stop, for as long as a new job
// would get. They are still problems, but no new ones.
func (c *check) allowCatchingUp(problems []Problem) {
	for _, e := range c.last.Problems {
		if e.Stops && !slices.ContainsFunc(problems, e.includes) {
			c.next.Restart = Restart{Topic: e.Topic, At: c.Now}
		}
	}
	restart := c.next.Restart
	for i, p := range problems {
		toldAlone := slices.ContainsFunc(c.last.Problems, func(e Episode) bool { return e.includes(p) })
		if !p.Code.IsStall() || !p.Unexplained() || p.filing.topic != "" || toldAlone {
			continue
		}
		if c.Now.Sub(restart.At).Abs() <= c.usualFor(p.Nodes)+c.Policy.GiveUpAfter {
			problems[i].Cause = unexplained("scaling had stopped, and has not caught up yet", p.Cause.Next)
			problems[i].filing.topic = restart.Topic
		}
	}
}
