package pool

import "github.com/slurm-tfe/slurm-tfe/internal/cluster"

// Releasing is what Release knows.
type Releasing struct {
	Destroyed bool // a run has destroyed its VM, whatever the resource list says
}

// release ends the work on a node that has no VM, or whose VM is kept.
func (t *task) release() {
	t.joinClusterHold()
	_, held := t.state.Holds[t.name]
	switch {
	case !t.node.Off():
		// Its VM registered while it was drained, so Slurm takes it to be up.
		if !t.PowerDown {
			t.PowerDown = true
			t.powerDown()
		}
		return
	case t.AdminDrain != nil && !t.AdminDrain.Settled:
		return
	case t.closedBy() == cluster.Person:
	case t.shielded():
		t.shield()
	case held && !t.node.Is(cluster.Down): // the hold rewords our drain
	case t.closedBy() != cluster.Nobody:
		t.lift("it has no VM")
		return // until Slurm shows it
	case !held:
		t.clearOurReason("it has no VM")
	}
	t.end(Off, "powered down")
}

// clearOurReason is for a node in service: powering down clears our drain, but not its reason.
func (t *task) clearOurReason(why string) {
	if _, ours := ParseReason(t.node.Reason); ours && t.node.Off() {
		t.update(liftFor(t.node), why)
	}
}

// lift returns a node to service, unless an administrator took it out.
func (t *task) lift(why string) {
	if by := t.closedBy(); by != cluster.Nobody && by != cluster.Person {
		t.update(liftFor(t.node), why)
	}
}

func liftFor(n cluster.Node) cluster.Update {
	if n.Off() && !n.Is(cluster.Allocated) {
		return cluster.SetIdle // RESUME and UNDRAIN would leave it NOT_RESPONDING
	}
	return cluster.SetResume
}
