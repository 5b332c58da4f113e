package pool

import "github.com/slurm-tfe/slurm-tfe/internal/cluster"

// Checking is what CheckUp and CheckDown know.
type Checking struct {
	Adopted bool // it was found powering up, with no request
	OldVM   bool // it may have a VM from before this request
}

func (t *task) checkUp() {
	if t.check(); t.Step != CheckUp {
		return
	}
	if !t.policy.Excluded.Has(t.name) {
		t.failIfStuck()
	} else if cause := t.stuck(); cause != nil { // it may be static, and boot by itself
		t.noteCause(Failed, "", cause)
		t.enter(Done)
	}
}

func (t *task) checkDown() {
	switch t.check(); {
	case t.Step == Done && t.node.TimedOut():
		t.update(cluster.SetIdle, "a static node is only returned to service")
	case t.Step == CheckDown && t.obstacle() != nil && !t.policy.Excluded.Has(t.name) && !t.kept():
		t.drain() // it probably has a VM, and the workspace cannot say
	}
}

// check chooses the first step of new work, once the workspace has answered.
func (t *task) check() {
	pool, ok := t.pool()
	if !ok {
		return
	}
	found, inPool, listed := t.Checking, pool.Has(t.name), false
	if t.mustList(inPool) {
		inventory, ok := t.inventory()
		if !ok {
			return
		}
		listed = inventory.VMs.Has(t.name)
	}
	// A VM is this request's own only if Slurm's asking is old news, or no concern.
	asFound := (found.Adopted || t.NoSlurm) && !found.OldVM
	static := t.policy.mayBeStatic(t.name, t.NoSlurm) && listed && !inPool
	switch listed = listed && !t.state.Ghosts.Has(t.name); {
	case static:
		t.end(Spared, "it is a static node: its VM does not depend on the pool")
	case t.goal() == Down && (inPool || listed):
		t.enter(Destroy)
	case t.goal() == Down:
		t.enter(Release)
	case asFound && inPool && listed:
		t.enter(Boot)
		t.InSync, t.Booting.Adopted = true, found.Adopted
	case listed || inPool && !asFound:
		t.note(Rebuilt, "Slurm would reject its old VM, so that VM is destroyed first")
		t.enter(Replace)
		t.NeverRegistered = t.NeverRegistered || t.state.findRun(func(r Run) bool { return r.Build.Has(t.name) }) != nil
	default:
		t.enter(Build)
		t.Building.MayExist = found.Adopted // a run that we know nothing of may be building it
	}
}

// mustList reports whether the first step depends on the resource list. That is
// slow, so a plain resume or suspend does without it, unless it is at hand.
func (t *task) mustList(inPool bool) bool {
	mayHaveVM := t.goal() == Down || t.Checking.OldVM || t.policy.Excluded.Has(t.name)
	return t.Checking.Adopted || t.NoSlurm || !inPool && mayHaveVM || !t.knowsAddresses() || t.seen.Inventory.Asked
}

// static reports whether the node's VM exists whatever the pool says.
func (t *task) static() (static, known bool) {
	if t.Verified || !t.policy.Excluded.Has(t.name) {
		return false, true
	}
	pool, ok := t.pool()
	if !ok || pool.Has(t.name) {
		return false, ok
	}
	inventory, ok := t.inventory()
	return inventory.VMs.Has(t.name), ok
}
