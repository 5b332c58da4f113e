package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/agent"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/orders"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// follower is the state folder, and the turn in progress.
type follower struct {
	inbox  []pool.Request
	disk   journal.Journal
	memory agent.Memory
	serial int
	skew   time.Duration // how far its clock is behind

	mishap  Mishap
	effects int // so far in this turn
}

// Mishap is what goes wrong in one turn.
type Mishap struct {
	KillAt      int    // SIGKILL comes just before this change to the world or the disk, counted from 1
	LoseReply   bool   // the workspace does what is asked, and its reply is lost
	LoseRequest bool   // the workspace does nothing, and we cannot tell
	Closing     bool   // SIGTERM has come
	Meanwhile   func() // it happens between the turn's look and its first change
}

type killed struct{}

// Agent returns the real agent, joined to this world.
func (w *World) Agent() *agent.Agent {
	fromFiles := w.Policy
	fromFiles.Excluded = nil // only slurmctld can say
	return &agent.Agent{
		Slurm: faulty{w}, Workspace: faulty{w}, Now: w.clock, Policy: fromFiles, Memory: &w.follower.memory, Log: w.Log,
		UsualWaits: func() map[hostlist.Kind]time.Duration { return nil },
	}
}

func (w *World) clock() time.Time { return w.Now.Add(-w.follower.skew) }

// Turn is one turn of the follower. It returns how long the follower would sleep.
func (w *World) Turn(m Mishap) (sleep time.Duration) {
	f, a := &w.follower, w.Agent()
	f.mishap, f.effects = m, 0
	defer func() {
		if r := recover(); r == (killed{}) {
			w.tracef("  killed")
			w.Restart()
		} else if r != nil {
			panic(r)
		}
	}()
	w.Wait(time.Millisecond)
	a.Take(&w.Journal, f.inbox...)
	_, sleep = a.Turn(context.Background(), &w.Journal, w.save, m.Closing)
	w.Slurm.turnEnded()
	return sleep
}

// Restart reads the journal back, through its real format.
func (w *World) Restart() {
	w.follower.memory = agent.Memory{}
	data, err := journal.Encode(w.follower.disk)
	if err == nil {
		w.Journal, err = journal.Decode(data)
		w.Journal.Latest = w.follower.disk.Latest
	}
	if err != nil {
		w.violate("the journal does not open: %v", err)
	}
}

func (w *World) save() {
	w.effect()
	for _, e := range w.Journal.History {
		w.tracef("  event %s %s: %s", e.Kind, e.Nodes, e.Text)
		listLies := w.Fault != nil && w.Fault.Method == "Inventory" && w.Fault.Err == nil
		if wrong := e.Nodes.Without(w.Cloud.untracked); e.Kind == event.UntrackedVM && len(wrong) > 0 && !listLies {
			w.violate("%s is said to have an untracked VM", wrong)
		}
		if e.Kind == event.Unsafe {
			w.violate("the audit had to refuse %s: %s", e.Nodes, e.Text)
		}
	}
	if err := w.Journal.State.Check(); err != nil {
		w.violate("%v", err)
	}
	w.Events = append(w.Events, w.Journal.History...)
	w.Journal.History, w.Journal.Taken, w.follower.inbox = nil, nil, nil
	w.follower.disk = w.Journal
	w.follower.disk.State = w.Journal.State.Clone()
}

// effect comes before each change that the turn makes.
func (w *World) effect() {
	f := &w.follower
	f.effects++
	if f.effects == f.mishap.KillAt {
		panic(killed{})
	}
	if meanwhile := f.mishap.Meanwhile; meanwhile != nil && f.effects == 2 { // the first saves the journal
		meanwhile()
	}
}

// Request leaves a request for the follower.
func (w *World) Request(r pool.Request) {
	w.follower.serial++
	r.ID, r.At = pool.RequestID(fmt.Sprint(w.follower.serial)), w.clock()
	w.tracef("request %s %s ask=%s force=%t no-slurm=%t", r.Verb, r.Nodes, r.Ask, r.Force, r.NoSlurm)
	w.follower.inbox = append(w.follower.inbox, r)
}

// ByHand makes the request that a person's command would.
func (w *World) ByHand(name hostlist.Name, r pool.Request) {
	n := w.Slurm.Node(name)
	r.Nodes, r.ByHand = hostlist.Of(name), true
	clearsOut := r.Force || r.Rebuild || n.TimedOut()
	if r.Verb == pool.Suspend || r.Verb == pool.Recover && clearsOut {
		w.giveUp(name)
	}
	if r.Verb != pool.Recover && !r.NoSlurm && !pool.UnderWay(r.Verb, n.Node) {
		r.Ask = r.Nodes
	}
	switch {
	case r.NoSlurm:
		w.needsTimer, n.withoutSlurm = true, true
		n.forgetAdminDrain() // nothing is done in Slurm for it
	case r.Force && r.Verb == pool.Recover:
		n.admin, n.overridden = nil, true
		w.Cloud.recall(name)
	}
	n.forced = n.forced || r.Force && (r.Verb == pool.Suspend || n.Is(cluster.NotResponding))
	w.Request(r)
}

// Order gives an order, for that long if a length is given.
func (w *World) Order(o orders.Order, length time.Duration) {
	o.Who, o.From = "alice", cmp.Or(o.From, w.clock())
	if length > 0 {
		o.Until = o.From.Add(length)
	}
	if o.Kind == orders.WhenIdle {
		w.whenIdle = w.whenIdle.Union(o.Nodes)
	}
	if o.Kind == orders.Keep {
		w.giveUp(o.Nodes.Sorted()...) // at its end
	}
	w.tracef("order: %s", o)
	w.Request(pool.Request{Verb: pool.GiveOrder, Order: &o})
}

// Cancel ends the orders of that kind for the nodes.
func (w *World) Cancel(kind orders.Kind, names ...hostlist.Name) {
	w.Request(pool.Request{
		Verb: pool.CancelOrder, Order: &orders.Order{Kind: kind, Nodes: hostlist.Of(names...), Who: "alice"},
	})
}

// ordered reports whether an order that the follower has taken is in force for the node.
func (w *World) ordered(kind orders.Kind, name hostlist.Name) bool {
	return slices.ContainsFunc(w.Journal.State.Orders, func(o orders.Order) bool {
		return o.Kind == kind && (kind == orders.Pause || o.Nodes.Has(name)) &&
			(o.Until.IsZero() || w.clock().Before(o.Until))
	})
}

// LoseJournal deletes the state folder.
func (w *World) LoseJournal() {
	w.giveUp(w.Journal.State.Ordered(orders.Keep).Sorted()...) // nothing shows any more that slurmctld lost them
	w.Journal, w.follower.disk, w.follower.inbox = journal.Journal{}, journal.Journal{}, nil
	w.needsPerson = true
	for _, name := range w.names {
		w.lose(name)
		w.Slurm.Node(name).forgetAdminDrain()
		w.forgetWhoPoweredDown(name)
	}
	for _, run := range w.Cloud.Runs {
		run.forgotten = true
	}
}

// lose notes that the follower has lost track of a node. A VM that has yet to register
// can then be taken for one that Slurm will reject: see docs/reference/limits.md.
func (w *World) lose(name hostlist.Name) {
	w.needsTimer = true
	if vm := w.Cloud.VMs[name]; vm != nil && (!vm.registered || vm.doomed) {
		vm.forgotten = true
	}
	if run := w.Cloud.Active(); run != nil && run.Build.Has(name) {
		run.forgotten = true
	}
}
