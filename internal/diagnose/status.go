package diagnose

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hooks"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
	"github.com/slurm-tfe/slurm-tfe/internal/watchdog"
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
	At       time.Time    `json:"-"`
	Summary  Summary      `json:"summary"`
	Groups   []Group      `json:"groups"`
	Runs     []RunState   `json:"runs"`
	Holds    []Hold       `json:"holds"`
	Orders   []Order      `json:"orders"`
	Kept     []KeptVM     `json:"kept"`
	Problems []Problem    `json:"problems"`
	Month    health.Month `json:"budget,omitzero"`
	Unknown  []Gap        `json:"unknown"`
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
	Kept   bool       `json:"kept,omitempty"` // that is why its phase is held
}

// RunState is a run of ours that has not ended.
type RunState struct {
	ID      terraform.RunID  `json:"id"`
	Status  terraform.Status `json:"status"`
	Since   time.Time        `json:"since"`
	Resume  hostlist.Set     `json:"resume"`
	Suspend hostlist.Set     `json:"suspend"`
	Blocker string           `json:"blocker,omitempty"`
	Note    string           `json:"note,omitempty"` // what it waits for
	Link    string           `json:"link,omitempty"` // to the run that it waits for, or else to itself
}

// Hold is the nodes that are held for one cause.
type Hold struct {
	Nodes hostlist.Set `json:"nodes"`
	HoldTerms
}

// HoldTerms is why nodes are held, and until when.
type HoldTerms struct {
	Until time.Time     `json:"until"` // noSetTime if it has Ends
	Ends  reason.End    `json:"ends,omitempty"`
	Kind  hostlist.Kind `json:"kind,omitempty"` // if the whole kind is held
	Job   cluster.JobID `json:"job,omitempty"`  // if it ends sooner, once this job no longer waits
	Cause string        `json:"cause"`
	Text  string        `json:"text"`
	Next  string        `json:"next,omitempty"`

	causeID fault.ID
}

// ToldBy reports whether the problem has the hold's cause.
func (t HoldTerms) ToldBy(p Problem) bool {
	return p.Found.Cause != nil && p.Found.Cause.ID() == t.causeID
}

// noSetTime is later than any other, so a script that compares until with the clock stays right.
var noSetTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// A survey is a view, with what else tells whether a new node could be built.
type survey struct {
	view
	occupant snapshot.Fact[tfe.Occupant]
	facts    health.Facts // those that the view lacks
	standby  *fault.Cause // another controller is in charge
}

// Status reads all the sources, and sets them side by side.
func (c *Cluster) Status(ctx context.Context) Status { return c.survey(ctx).status() }

func (c *Cluster) survey(ctx context.Context) survey {
	// The slow source comes first, so that the others are fresh.
	names, listing := c.workspace(ctx)
	s := survey{view: c.look(ctx)}
	s.pool, s.listing = names, listing
	if s.pool.Known() && s.state().CurrentRun() == nil { // else the follower watches the queue
		s.occupant = snapshot.Learn(c.occupant(ctx))
	}
	return c.completed(ctx, s)
}

// completed adds what health needs beside the view. It asks the workspace nothing.
func (c *Cluster) completed(ctx context.Context, s survey) survey {
	s.record = c.Store.Health()
	host, _ := os.Hostname()
	if controller, self, err := c.Slurm.InCharge(ctx, host); err == nil && !self && !s.ordinaryUser {
		s.standby = fault.New(fault.Slurm, "%s is in charge, so run slurm-tfe status there", controller)
		if s.pool.Err != nil && s.pool.Err.Kind == fault.Claim { // which stops nothing while this one stands by
			s.pool.Err = fault.New(fault.Unknown, "it belongs to another controller")
			s.listing.Err = s.pool.Err
		}
	}
	s.facts = WithSettings(s.withView(c.localFacts(s.journal.Value)), c.Config)
	if keepsState := c.Cloud != nil && s.standby == nil && !IsOrdinaryUser(c.Config); keepsState {
		s.facts.StateFolder = fault.Of(c.Store.TryFolder())
	}
	s.facts = watchdog.WithJobs(ctx, c.Slurm, s.facts, s.record)
	if c.Config.Slurm != nil && !s.ordinaryUser {
		s.facts.BadPrograms = hooks.Check(c.Config.Slurm).Faults
	}
	return s
}

func (c *Cluster) occupant(ctx context.Context) (tfe.Occupant, error) {
	ws, err := c.Cloud.Workspace(ctx)
	if err != nil {
		return tfe.Occupant{}, err
	}
	c.autoDestroy = &ws.AutoDestroy
	return c.Cloud.Occupant(ctx, ws, "")
}

func (s survey) status() Status {
	problems := s.check()
	status := Status{
		At: s.now, Groups: s.groups(), Runs: s.runs(), Holds: s.holds(), Orders: s.orders(), Kept: s.keptVMs(),
		Problems: s.word(problems), Month: s.facts.Month,
		Unknown: gaps(append(s.gaps(), s.gap("queue", s.occupant.Err), s.gap("jobs", s.facts.Jobs.Err),
			s.gap("controller", s.standby))...),
	}
	status.Summary = s.summary(status, problems)
	return status
}

func (v view) groups() []Group {
	phases, vms := v.state().Phases(v.nodes.Value), v.vms()
	others := v.pool.Value
	if !v.nodes.Known() {
		others = others.Union(vms)
	}
	for name := range others {
		phases[name] = cmp.Or(phases[name], pool.PhaseUnknown)
	}
	rows := map[Row]hostlist.Set{}
	for name, phase := range phases {
		inPool, hasVM := v.pool.Value.Has(name), vms.Has(name)
		row := Row{
			Phase: phase, Slurm: cmp.Or(v.nodes.Value[name].State, "unknown"),
			InPool: answer(v.pool.Known(), inPool), HasVM: answer(v.listing.Known(), hasVM),
			Static: v.pool.Known() && v.policy.Static(name, inPool, hasVM),
			Kept:   phase == pool.PhaseHeld && v.reason(name).Ends == reason.WhileKept,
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
		return cmp.Or(slices.Index(pool.Phases, a.Phase)-slices.Index(pool.Phases, b.Phase),
			cmp.Compare(a.Nodes.String(), b.Nodes.String()))
	})
	return groups
}

func (v view) runs() []RunState {
	runs := []RunState{}
	for _, r := range v.state().OpenRuns() {
		run := RunState{
			ID: r.ID, Status: cmp.Or(r.Status, "unconfirmed"), Since: r.Sent, Resume: r.Build, Suspend: r.Destroy,
			Blocker: r.Blocker.String(), Link: v.link(r.ID),
		}
		if o := r.Obstacle; o != nil {
			run.Note, run.Link = o.Cause.Text, v.link(o.Link)
		} else if r.AwaitsCheck {
			run.Note = "slurm-tfe is checking its plan, and needs no one to confirm it"
		}
		runs = append(runs, run)
	}
	return runs
}

func (v view) holds() []Hold {
	holds, index := []Hold{}, map[HoldTerms]int{}
	for _, name := range slices.SortedFunc(maps.Keys(v.state().Phases(v.nodes.Value)), hostlist.Compare) {
		r := v.reason(name)
		shownAsOrder := v.journal.Known() && (r.Ends == reason.WhileKept || r.Ends == reason.WhenIdle)
		if !r.Held() || shownAsOrder {
			continue
		}
		terms := v.holdTerms(name)
		if _, seen := index[terms]; !seen {
			index[terms], holds = len(holds), append(holds, Hold{hostlist.Set{}, terms})
		}
		holds[index[terms]].Nodes.Add(name)
	}
	return holds
}

func (v view) holdTerms(name hostlist.Name) HoldTerms {
	r, h := v.reason(name), cmp.Or(v.state().Status(name).Hold, &pool.HoldStatus{})
	t := HoldTerms{
		Until: r.Until.Truncate(time.Second).Local(), Ends: r.Ends, Kind: h.Kind, Job: h.Job,
		Cause: r.Cause.Text, Next: r.Cause.Next, causeID: r.Cause.ID(),
	}
	if r.Ends != "" {
		t.Until = noSetTime
	}
	switch end := v.holdEnd(r, h.Job); {
	case r.Ends == reason.WhenFixed:
		t.Text, t.Next = "drained so that jobs wait; "+end, "" // the cluster's problem has the cause and the step
	case r.Ends == reason.WhileKept, r.Ends == reason.WhenIdle:
		t.Text = "drained at an administrator's request"
	case r.Ends == reason.WhenDecided:
		t.Text = "drained for a VM that Slurm does not know of; " + end
	case h.Kind != "":
		t.Text = "drained after a failure of this kind of node; " + end
	default:
		t.Text = "drained after a failure; " + end
	}
	return t
}
