package diagnose

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Answer is yes, no or unknown.
type Answer string

func answer(known, yes bool) Answer {
	switch {
	case !known:
		return "unknown"
	case yes:
		return "yes"
	}
	return "no"
}

// Status is the state of scaling.
type Status struct {
	Groups   []Group    `json:"groups"`
	Runs     []RunState `json:"runs"`
	Holds    []Hold     `json:"holds"`
	Problems []Finding  `json:"problems"` // drift, and work that does not move
	Unknown  []Gap      `json:"unknown"`
}

// Group is the nodes that look alike from all sides.
type Group struct {
	Row
	Nodes hostlist.Set `json:"nodes"`
}

// Row is how a node looks to us, to Slurm and to the workspace.
type Row struct {
	Phase  pool.Phase `json:"phase"`
	Slurm  string     `json:"slurm"`
	InPool Answer     `json:"in_pool"`
	HasVM  Answer     `json:"has_vm"`
	Static bool       `json:"static"`
}

// RunState is a run of ours that has not ended.
type RunState struct {
	ID      terraform.RunID  `json:"id"`
	Status  terraform.Status `json:"status"`
	Since   time.Time        `json:"since"`
	Resume  hostlist.Set     `json:"resume"`
	Suspend hostlist.Set     `json:"suspend"`
	Blocker string           `json:"blocker,omitempty"`
	Link    string           `json:"link,omitempty"`
}

// Hold is the nodes that are held for one cause.
type Hold struct {
	Nodes hostlist.Set `json:"nodes"`
	Until time.Time    `json:"until"`
	Cause string       `json:"cause"`
}

// A view is all the sources, read once.
type view struct {
	*Cluster
	now     time.Time
	nodes   pool.Fact[cluster.Nodes]
	book    pool.Fact[journal.Journal]
	pool    pool.Fact[hostlist.Set]
	listing pool.Fact[terraform.Inventory]
}

func (c *Cluster) look(ctx context.Context) view {
	v := view{Cluster: c, book: c.journal(), nodes: pool.Learn(c.slurm.Nodes(ctx))}
	v.pool, v.listing = c.workspace(ctx)
	v.now = time.Now()
	return v
}

func (v view) state() pool.State { return v.book.Value.State }

func (v view) gaps() []Gap {
	workspace := []Gap{gap("pool", v.pool.Err), gap("vms", v.listing.Err)}
	if v.pool.Err != nil && workspace[0].Reason == workspace[1].Reason {
		workspace = []Gap{gap("workspace", v.pool.Err)}
	}
	return gaps(append([]Gap{gap("slurm", v.nodes.Err), gap("journal", v.book.Err)}, workspace...)...)
}

// Status reads all the sources, and sets them side by side.
func (c *Cluster) Status(ctx context.Context) Status {
	v := c.look(ctx)
	return Status{Groups: v.groups(), Runs: v.runs(), Holds: v.holds(), Problems: merge(append(v.stalled(), v.drift()...)), Unknown: v.gaps()}
}

func (v view) groups() []Group {
	phases := v.state().Phases(v.nodes.Value)
	others := v.pool.Value
	if !v.nodes.Known() {
		others = others.Union(v.listing.Value.VMs)
	}
	for name := range others {
		phases[name] = cmp.Or(phases[name], pool.PhaseUnknown)
	}
	rows := map[Row]hostlist.Set{}
	for name, phase := range phases {
		inPool, hasVM := v.pool.Value.Has(name), v.listing.Value.VMs.Has(name)
		row := Row{
			Phase: phase, Slurm: cmp.Or(v.nodes.Value[name].State, "unknown"),
			InPool: answer(v.pool.Known(), inPool), HasVM: answer(v.listing.Known(), hasVM),
			Static: v.pool.Known() && v.policy.Static(name, inPool, hasVM),
		}
		if _, known := v.nodes.Value[name]; v.nodes.Known() && !known {
			row.Slurm = "not a node"
		}
		if rows[row] == nil {
			rows[row] = hostlist.Set{}
		}
		rows[row].Add(name)
	}
	groups := []Group{}
	for row, nodes := range rows {
		groups = append(groups, Group{Row: row, Nodes: nodes})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(slices.Index(pool.Phases, a.Phase)-slices.Index(pool.Phases, b.Phase), cmp.Compare(a.Nodes.String(), b.Nodes.String()))
	})
	return groups
}

func (v view) runs() []RunState {
	runs := []RunState{}
	for _, r := range v.state().Runs {
		if r.Ended.IsZero() {
			runs = append(runs, RunState{
				ID: r.ID, Status: cmp.Or(r.Status, "unconfirmed"), Since: r.Sent, Resume: r.Build, Suspend: r.Destroy,
				Blocker: r.Blocker.String(), Link: v.link(v.book.Value, r.ID),
			})
		}
	}
	return runs
}

// reason returns why we have drained a node, from the journal or else from Slurm.
func (v view) reason(name hostlist.Name) (r pool.Reason) {
	if h, ok := v.state().Holds[name]; ok {
		return h.Reason
	}
	if n := v.nodes.Value[name]; n.ClosedBy() == cluster.Us {
		r, _ = pool.ParseReason(n.Reason)
	}
	return r
}

func (v view) holds() []Hold {
	holds := []Hold{}
	for _, name := range slices.SortedFunc(maps.Keys(v.state().Phases(v.nodes.Value)), hostlist.Compare) {
		reason := v.reason(name)
		if !reason.Held() {
			continue
		}
		cause, until := reason.Cause.Text, reason.Until.Truncate(time.Second)
		if i := slices.IndexFunc(holds, func(h Hold) bool { return h.Cause == cause && h.Until.Equal(until) }); i >= 0 {
			holds[i].Nodes.Add(name)
		} else {
			holds = append(holds, Hold{Nodes: hostlist.Of(name), Until: until, Cause: cause})
		}
	}
	return holds
}

func (v view) stalled() []Finding {
	state, found := v.state(), v.followerProblems(v.book.Value)
	if state.Idle() {
		return found
	}
	if v.unattended() {
		found = append(found, finding("no_follower", Warn, "there is work, but no follower is running").next("slurm-tfe reconcile"))
	}
	if state.Trouble != nil {
		f := failure("waiting", Warn, state.Trouble.Cause)
		f.Text = "since " + Clock(state.Trouble.Since) + ": " + f.Text
		found = append(found, f)
	}
	for name, w := range state.Work {
		if w.LastError != nil {
			f := failure("retrying", Warn, w.LastError)
			if w.Step.Destroys() {
				f.Text = "its VM is still there, and we keep trying: " + f.Text
			}
			found = append(found, f.on(name))
		}
	}
	return found
}

// followerProblems returns what keeps the follower from its work, for status and doctor.
func (c *Cluster) followerProblems(j journal.Journal) (found []Finding) {
	if pid := c.store.Frozen(); pid != 0 {
		found = append(found, finding("follower_frozen", Fail, "the follower (process %d) makes no progress, so nothing scales", pid).
			next("slurm-tfe reconcile replaces it"))
	}
	if err := j.Accepts(c.cfg.Place()); err != nil && c.cloud != nil {
		found = append(found, failure("workspace_changed", Fail, err))
	}
	for _, r := range j.State.Refusals {
		f := failure("audit", Fail, r.Cause())
		if r.Node != "" {
			f = f.on(r.Node)
		}
		found = append(found, f)
	}
	return found
}

// unattended reports whether the follower is surely not running. Only a user who
// may use the workspace may also ring its bell.
func (v view) unattended() bool { return v.cloud != nil && !v.store.Followed() }

func (v view) drift() []Finding {
	if !v.pool.Known() || !v.listing.Known() {
		return nil
	}
	var found []Finding
	state := v.state()
	for name, phase := range state.Phases(v.nodes.Value) {
		_, working := state.Work[name]
		_, held := state.Holds[name]
		drift := v.policy.DriftOf(name, v.nodes.Value[name], v.pool.Value.Has(name), v.listing.Value.VMs.Has(name), v.now)
		if working || phase == pool.PhaseRequested || drift == pool.NoDrift || drift == pool.StillHeld || held && drift == pool.LeftShut {
			continue
		}
		f := finding(Code(drift), Warn, "%s", driftTexts[drift]).next("slurm-tfe reconcile")
		if since, ok := state.Orphans[name]; ok {
			f = f.with("it goes at " + Clock(since.Add(v.policy.OrphanGrace))).next("slurm-tfe-suspend {nodes}, or add it to keep")
		}
		if drift == pool.Vanished {
			f = f.next("slurm-tfe recover --rebuild {nodes}")
		}
		found = append(found, f.on(name))
	}
	return found
}

var driftTexts = map[pool.Drift]string{
	pool.Orphan:   "Slurm does not want it, but it has a VM or is in the pool",
	pool.Unserved: "Slurm is waiting for it, and no request is being followed",
	pool.Unpooled: "it runs or is kept, but is not in the pool, so a full apply would destroy it",
	pool.LeftShut: "it is still out of service, and nothing is going on",
	pool.Vanished: "Slurm has it as up, but it has no VM",
}

// nextStep returns the step that a cause names, or else the fallback.
func nextStep(cause *fault.Cause, fallback string) string {
	if cause != nil && cause.Next != "" {
		return cause.Next
	}
	return fallback
}
