package pool

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Stranded returns the nodes that power saving has left out of service, or
// waiting for a VM that nobody is building.
func Stranded(state State, nodes cluster.Nodes) hostlist.Set {
	stranded := hostlist.Set{}
	for name, n := range nodes {
		_, working := state.Work[name]
		by := n.ClosedBy()
		managed := n.Is(cluster.Cloud) || !n.On() || by == cluster.Us
		closed := by != cluster.Nobody && by != cluster.Person
		reason, _ := ParseReason(n.Reason)
		ordered := by == cluster.Us && (reason.Ends == WhileKept || reason.Ends == WhenIdle || reason.Ends == WhenFixed && state.Pause() != nil)
		if managed && !ordered && !n.Is(cluster.Rebooting) && (closed || n.Is(cluster.PoweringUp) && !working) {
			stranded.Add(name)
		}
	}
	return stranded
}

func (t *task) admitRecover(r Request) bool {
	static, known := t.static()
	if _, readable := t.pool(); !known || !readable {
		return t.refuseIfStuck(r)
	}
	busy, ok := t.busy()
	if !ok {
		return false
	}
	t.rememberAdminDrain() // which powering down may just have cleared
	n, protected := t.node, static || t.kept()
	var refusal *fault.Cause
	switch healthy := n.Registered() && n.ClosedBy() != cluster.Us; {
	case t.AdminDrain != nil && !r.Force:
		refusal = fault.New(fault.Slurm, "an administrator took it out of service: %s", t.AdminDrain.Reason).WithNext("slurm-tfe recover --force %s", t.name)
	case n.Is(cluster.Rebooting):
		refusal = errRebooting
	case protected && r.Rebuild:
		refusal = fault.New(fault.Usage, "it is static or kept, so its VM is never destroyed")
	case t.shielded():
		refusal = errKept
	case t.state.OrderFor(WhenIdleOrder, t.name) != nil && !r.Rebuild && n.Registered():
		t.state.cancel(WhenIdleOrder, hostlist.Of(t.name))
		if t.reopen(); t.Step == Done {
			t.leaveRunning() // which lasts until Slurm shows the drain lifted
		}
	case protected || healthy && !r.Rebuild:
		t.reopen()
	case busy.Has(t.name) && (!r.Force || !n.Is(cluster.NotResponding)): // --force takes a dead node from its job
		refusal = errBusy
	case n.Is(cluster.PoweringUp) && !r.Rebuild:
		t.recoverPoweringUp()
	default:
		t.clearOut()
		t.Force = busy.Has(t.name)
	}
	if refusal != nil {
		t.refuse(refusal)
		return true
	}
	delete(t.state.Holds, t.name)
	t.forgive()
	t.endClusterHold("recovered by hand")
	return true
}

// recoverPoweringUp lets a node go on booting, and builds it if nobody does.
func (t *task) recoverPoweringUp() {
	if by := t.node.ClosedBy(); by != cluster.Nobody && (by != cluster.Us || t.Step == Done) { // else the work lifts it
		t.reopen()
	}
	if t.Step == Done {
		t.adopt(false)
	}
}

// reopen puts a node back in service as it is.
func (t *task) reopen() {
	if t.node.ClosedBy() == cluster.Nobody {
		t.note(Spared, "already in service")
		return
	}
	t.AdminDrain, t.Override = nil, t.node.ClosedBy() == cluster.Person
	t.update(liftFor(t.node), "recovered by hand")
	t.note(Lifted, "back in service")
}

// clearOut sends a node down the path of any suspend, which destroys what VM
// it has and ends by lifting our drain.
func (t *task) clearOut() {
	if t.goal() != Down {
		t.turn(Down)
	}
	t.AdminDrain, t.Cause, t.NoSlurm, t.Attempt.NotBefore = nil, nil, false, time.Time{}
	t.PowerDown, t.Override = !t.node.Off() || t.node.Is(cluster.Allocated), t.node.ClosedBy() == cluster.Person
}
