package pool_test

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// This file is the simulation's Slurm. It follows power_save.c and node_mgr.c.

const (
	suspendTimeout = 30 * time.Second
	resumeTimeout  = time.Hour
)

type simNode struct {
	cluster.Node
	job     cluster.JobState // "" for none
	changed time.Time        // when it began to power up or down
}

func (n *simNode) set(flags cluster.Flags)   { n.Flags |= flags }
func (n *simNode) clear(flags cluster.Flags) { n.Flags &^= flags }
func (n *simNode) started() bool             { return n.job != "" && n.job != cluster.Configuring }

func (n *simNode) endJob() {
	n.job = ""
	n.clear(cluster.Allocated)
}

func (w *world) submitJob(name hostlist.Name) {
	n := w.nodes[name]
	const closed = cluster.Drain | cluster.Down | cluster.PoweringDown | cluster.PowerDownAsked
	if n.job != "" || n.Is(closed) || n.On() && !n.Registered() {
		return
	}
	delete(w.personsDrains, name) // no follower ran in time to restore it
	n.set(cluster.Allocated)
	if n.job = cluster.Configuring; n.On() {
		n.job = "RUNNING"
	}
}

// suspendJob leaves a node that looks idle, and still has a job.
func (w *world) suspendJob(n *simNode) {
	if n.started() {
		n.job = "SUSPENDED"
		n.clear(cluster.Allocated)
	}
}

// powerSave is one pass of Slurm's power saving over a node.
func (w *world) powerSave(name hostlist.Name, idleTooLong, mayTimeOut bool) {
	n := w.nodes[name]
	switch {
	case n.Is(cluster.PoweredDown) && n.Is(cluster.Allocated|cluster.PowerUpAsked):
		n.clear(cluster.PoweredDown | cluster.PowerUpAsked)
		n.set(cluster.PoweringUp | cluster.NotResponding)
		n.changed = w.now
		w.wipeReason(name)
		w.hook(pool.Resume, name)
	case n.On() && n.job == "" && (n.Is(cluster.PowerDownAsked) || idleTooLong && name != static):
		if n.ClosedBy() == cluster.Person && !w.forcedByUs[name] {
			delete(w.personsDrains, name) // idle_on_node_suspend is the administrator's choice
		}
		n.Flags, w.forcedByUs[name] = cluster.Cloud|cluster.PoweringDown, false
		n.changed = w.now
		w.hook(pool.Suspend, name)
	case n.Is(cluster.PoweringDown) && w.now.Sub(n.changed) > suspendTimeout:
		n.clear(cluster.PoweringDown)
		n.set(cluster.PoweredDown)
	case n.Is(cluster.PoweringUp) && w.now.Sub(n.changed) > resumeTimeout && mayTimeOut:
		n.endJob()
		n.Flags, n.Reason = cluster.Cloud|cluster.PoweredDown|cluster.Down, cluster.ReasonResumeTimeout
		n.changed = w.now
		delete(w.personsDrains, name)
		w.hook(pool.ResumeFail, name)
	}
}

func (w *world) wipeReason(name hostlist.Name) {
	if known, ok := w.state.Reasons[name]; ok && known != w.nodes[name].Reason {
		delete(w.personsDrains, name) // it replaced our drain, and is wiped before we could see that
	}
	w.nodes[name].Reason = ""
}

// register is slurmd starting, or starting again, on the node's VM.
func (w *world) register(name hostlist.Name) {
	n, machine := w.nodes[name], w.vms[name]
	if machine == nil || machine.tainted || n.Is(cluster.PoweringDown) || n.Is(cluster.PoweringUp) && machine.booted.Before(n.changed) {
		return
	}
	if machine.registered = true; n.Is(cluster.PoweredDown) {
		w.wipeReason(name)
		if w.rebuilding(name) && w.looked.Before(n.changed) {
			machine.forgotten = true // no follower saw it go down, so none could drain it
		}
	}
	n.clear(cluster.PoweringUp | cluster.PoweredDown | cluster.NotResponding | cluster.Down | cluster.PowerUpAsked)
	if n.job == cluster.Configuring {
		n.job = "RUNNING"
	}
}

func (w *world) scontrol(kind pool.ActionKind, name hostlist.Name, reason string) {
	n := w.nodes[name]
	switch kind {
	case pool.Drain:
		if n.job == cluster.Configuring {
			n.endJob()
		}
		n.set(cluster.Drain)
		n.Reason = reason
	case pool.SetDown:
		n.endJob()
		n.set(cluster.Down)
		n.Reason = reason
	case pool.Undrain:
		n.clear(cluster.Drain)
	case pool.SetIdle, pool.SetResume:
		n.clear(cluster.Drain | cluster.Down)
		if n.Is(cluster.PoweringDown) && kind == pool.SetResume {
			n.Flags = n.Flags&^cluster.PoweringDown | cluster.PoweredDown
		}
	case pool.PowerUp:
		if n.Is(cluster.PoweredDown) {
			n.set(cluster.PowerUpAsked)
		}
	case pool.ForceDown:
		if n.Reason = reason; !n.Is(cluster.PoweringDown) {
			n.endJob()
			n.clear(cluster.PoweringUp | cluster.PoweredDown | cluster.PowerUpAsked)
			n.set(cluster.PowerDownAsked)
		}
	default:
	}
}

func (w *world) sinfo() cluster.Nodes {
	nodes := cluster.Nodes{}
	for name, n := range w.nodes {
		nodes[name] = n.Node
	}
	return nodes
}

func (w *world) squeue() (jobs []cluster.Job) {
	for _, name := range simNames {
		if n := w.nodes[name]; n.job != "" {
			jobs = append(jobs, cluster.Job{ID: cluster.JobID(name), State: n.job, Nodes: hostlist.Of(name)})
		}
	}
	return jobs
}
