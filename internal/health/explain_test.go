package health

import (
	"slices"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/holds"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/runs"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func on(name hostlist.Name, e event.Event) event.Event {
	e.Nodes = hostlist.Of(name)
	return e
}

// lateAfter returns the problem of a job that has waited too long for node1, while the events happened.
func lateAfter(events ...event.Event) *Problem {
	s := newSite()
	s.boots()
	s.job(cluster.Configuring, "", "node1")
	s.pass(1)
	for _, e := range events {
		s.History = append(s.History, e.On(e.Nodes, s.Now))
	}
	s.pass(20)
	return s.find(JobsWaiting)
}

func TestACauseThatHasEndedExplainsNothing(t *testing.T) {
	token, outage := fault.New(fault.Token, "rejected"), fault.New(fault.Outage, "no answer")
	failed := func(cause *fault.Cause) event.Event { return on("node2", event.For(event.Failed, cause, "")) }
	restarted, built := event.Event{Kind: event.Restarted}, on("node1", event.Event{Kind: event.Built})
	for name, c := range map[string]struct {
		history []event.Event
		want    *fault.Cause
	}{
		"a token that works again":  {history: []event.Event{event.For(event.Stopped, token, ""), restarted}},
		"a node that failed for it": {history: []event.Event{failed(token), restarted}},
		"an outage before a build":  {history: []event.Event{failed(outage), built}},
		"a quota before its build":  {history: []event.Event{failed(noQuota), built}},
		"an outage after a build":   {[]event.Event{built, failed(outage)}, outage},
		"a quota, and a restart":    {[]event.Event{failed(noQuota), restarted}, noQuota},
		"a timeout before a build":  {[]event.Event{failed(step.ErrTimeout), built}, step.ErrTimeout},
	} {
		p := lateAfter(c.history...)
		if c.want == nil && !p.Unexplained() || c.want != nil && !fault.Same(p.Cause, c.want) {
			t.Errorf("%s: the cause is %q", name, p.Cause)
		}
	}
}

func TestCausesAreTheSameByTheirIdsAndNotByTheirWords(t *testing.T) {
	call := fault.New(fault.Unknown, "it broke")
	for cause, want := range map[*fault.Cause]Topic{
		call.Wrap("gave up"):                            Stopped,
		fault.New(fault.Unknown, "the cloud: it broke"): "held/node",
	} {
		p := lateAfter(event.For(event.Waiting, call, ""), on("node2", event.For(event.Failed, cause, "")))
		if p.Topic() != want {
			t.Errorf("%q has the topic %s, want %s", cause, p.Topic(), want)
		}
	}
}

func TestAProblemLinksToTheRunThatBlocksOursAndNeverToOurs(t *testing.T) {
	theirs := terraform.Blocker{Kind: terraform.OtherWaits, By: "run-theirs"}
	s := newSite()
	s.boots()
	s.job(cluster.Configuring, "", "node1")
	s.State.Runs = []runs.Run{{Run: terraform.Run{ID: "run-ours"}, Sent: s.Now, Blocker: theirs}}
	s.pass(20)
	if s.find(Blocked).Run != "run-theirs" || s.find(JobsWaiting).Run != "run-theirs" {
		t.Errorf("got %+v", s.Report.Problems)
	}
	if p := lateAfter(on("node2", event.For(event.Failed, theirs.Cause().Wrap("gave up"), "run-ours"))); p.Run != "" {
		t.Errorf("after a node has given up, the link is to %s", p.Run)
	}
}

func TestADelayBecomesAStopWhenItsNotificationSaysSo(t *testing.T) {
	s := newSite()
	s.State.Runs = []runs.Run{{Sent: s.Now, Blocker: terraform.Blocker{Kind: terraform.NoWorker}}}
	for minute := range 12 {
		s.pass(1)
		p, n := s.find(Blocked), s.Report.Notices[0]
		sent := s.Report.At.Sub(n.Since) >= n.Grace
		if sent != (minute >= 10) || p.Stops() != sent || p.Delays() == sent {
			t.Errorf("at minute %d: sent %t, stops %t, delays %t", minute, sent, p.Stops(), p.Delays())
		}
	}
}

func TestScalingIsDelayedOnceEveryKindIsHeld(t *testing.T) {
	s := newSite()
	s.shows("gpu1", "powered_down", "")
	s.holds(holds.Hold{Reason: reason.Reason{Cause: noQuota}, Kind: "node"})
	s.pass(1)
	one := slices.ContainsFunc(s.Report.Problems, Problem.Delays)
	s.State.Holds["gpu1"] = holds.Hold{Reason: reason.Reason{Cause: noQuota}, Kind: "gpu"}
	s.pass(1)
	if both := slices.ContainsFunc(s.Report.Problems, Problem.Delays); one || !both {
		t.Errorf("with one kind held: %t; with both: %t", one, both)
	}
}
