package diagnose

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/watchdog"
)

// A view is what has been read of the sources. Its methods read nothing more.
type view struct {
	now          time.Time
	policy       pool.Policy
	nodes        snapshot.Fact[cluster.Nodes]
	journal      snapshot.Fact[journal.Journal]
	pool         snapshot.Fact[hostlist.Set]
	listing      snapshot.Fact[terraform.Inventory]
	reservations snapshot.Fact[[]cluster.Reservation]
	record       health.Record
	link         func(terraform.RunID) string

	ordinaryUser bool // who is not meant to read the token
	unattended   bool // the follower is surely not running
}

func (c *Cluster) viewOf(stored snapshot.Fact[journal.Journal]) view {
	return view{
		now: time.Now(), policy: c.Policy.WithOrders(stored.Value.State), journal: stored,
		ordinaryUser: c.forOrdinaryUser(),
		link:         func(id terraform.RunID) string { return c.Link(stored.Value, id) },
	}
}

// look reads Slurm before the journal, so that a request is seldom seen in Slurm alone.
func (c *Cluster) look(ctx context.Context) view {
	nodes, saving := watchdog.Look(ctx, c.Slurm)
	if saving != nil {
		c.Policy = c.Policy.WithPowerSaving(*saving)
	}
	v := c.viewOf(c.Journal())
	// Only a user who may use the workspace may also wake the follower.
	v.nodes, v.unattended = nodes, c.Cloud != nil && !v.state().Idle() && !c.Store.Followed()
	if v.policy.Warm.NeedReservations() {
		v.reservations = snapshot.Learn(c.Slurm.Reservations(ctx))
	}
	return v
}

// forOrdinaryUser reports whether an ordinary user asks, who has only Slurm to go by. On a login
// node root is no better off, and the lack of a token there says nothing about scaling.
func (c *Cluster) forOrdinaryUser() bool {
	return c.Cloud == nil && (IsOrdinaryUser(c.Config) || c.Config.Slurm.RunsElsewhere())
}

func (v view) state() pool.State { return v.journal.Value.State }

func (v view) vms() hostlist.Set { return v.state().VMs(v.listing.Value) }

func (v view) when(t time.Time) string { return When(t, v.now) }

// reason returns why we have drained a node, from the journal or else from Slurm.
func (v view) reason(name hostlist.Name) (r reason.Reason) {
	s := v.state().Status(name)
	if s.Hold != nil {
		return s.Hold.Reason
	}
	if n := v.nodes.Value[name]; n.ClosedBy() == cluster.Us {
		r, _ = reason.Parse(n.Reason)
	}
	if r.Cause != nil && !r.Held() { // Slurm has only its gist
		r.Cause = cmp.Or(s.Failure, r.Cause)
	}
	return r
}

func (v view) lastEvent(name hostlist.Name, kind event.Kind) (event.Event, bool) {
	for _, e := range slices.Backward(v.journal.Value.History) {
		if e.Kind == kind && e.Nodes.Has(name) {
			return e, true
		}
	}
	return event.Event{}, false
}

// seeRun returns a line of evidence that points to a run, if there is one.
func (v view) seeRun(id terraform.RunID) string {
	if id == "" {
		return ""
	}
	return cmp.Or(v.link(id), "see "+string(id))
}

func (v view) gaps() []Gap {
	workspace := []Gap{v.gap("pool", v.pool.Err), v.gap("vms", v.listing.Err)}
	if v.pool.Err != nil && workspace[0].Reason == workspace[1].Reason {
		workspace = []Gap{v.gap("workspace", v.pool.Err)}
	}
	return gaps(append([]Gap{v.gap("slurm", v.nodes.Err), v.gap("journal", v.journal.Err)}, workspace...)...)
}

func (v view) gap(source string, err *fault.Cause) Gap {
	switch {
	case err == nil:
		return Gap{}
	case v.ordinaryUser && err.Kind != fault.Slurm:
		return Gap{Source: source, Reason: "only an administrator can read it, on the controller"}
	}
	return Gap{Source: source, Reason: err.Text}
}

func gaps(sources ...Gap) []Gap {
	return slices.DeleteFunc(append([]Gap{}, sources...), func(g Gap) bool { return g.Reason == "" })
}
