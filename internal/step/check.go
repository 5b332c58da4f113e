package step

import "github.com/slurm-tfe/slurm-tfe/internal/event"

// checking is CheckUp and CheckDown, which choose the first step of new work.
type checking struct {
	plain
	Adopted bool `json:"adopted,omitempty"`
	OldVM   bool `json:"old_vm,omitempty"`
}

// Adopt starts the work on a node that Slurm waits for, though no request came.
func (n *Node) Adopt(oldVM bool) {
	n.Note(event.Adopted, "Slurm is waiting for it")
	n.begin(CheckUp, &checking{Adopted: true, OldVM: oldVM})
}

func (c *checking) vm() VM { return VM{Untouched: !c.OldVM, Adopted: c.Adopted, Old: c.OldVM} }

func (c *checking) hear(news News) { c.OldVM = c.OldVM || news == OldVMSeen }

func (c *checking) act(n *Node) {
	goal := n.Goal()
	c.choose(n)
	switch {
	case n.Step == CheckUp && n.Excluded:
		if cause := n.stuck(); cause != nil { // it may be static, and boot by itself
			n.NoteCause(event.Failed, "", cause)
			n.enter(Done, nil)
		}
	case n.Step == CheckUp:
		n.failIfStuck()
	case n.Step == Done && goal == Down && n.Slurm.TimedOut():
		n.Wish = Wish{InService, "a static node is only returned to service"}
	case n.Step == CheckDown && n.Obstacle() != nil && !n.Excluded && !n.Kept():
		n.Wish = Wish{For: Drained} // it probably has a VM, and the workspace cannot say
	}
}

func (c *checking) actWithoutSlurm(n *Node) {
	c.choose(n)
	if n.Step == CheckUp {
		n.failIfStuck()
	}
}

// choose enters the next step, once the workspace has answered.
func (c *checking) choose(n *Node) {
	inPool, known := n.InPool()
	givenUp, _ := n.parts.VMs.GivenUp(n.Name)
	listed := false
	if known && (c.mustList(n, inPool) || !givenUp) {
		listed, known = n.listed()
	}
	if !known {
		return
	}
	mayBeStatic := n.Excluded || n.NoSlurm && !n.Declared
	mayBeRebuilt := inPool && !givenUp // by the person who put it there
	hasVM := listed && (mayBeRebuilt || !n.parts.VMs.Vanished(n.Name))
	switch {
	case mayBeStatic && listed && !inPool:
		n.parts.VMs.NoteNone(n.Name)
		n.end(event.Spared, "it is a static node: its VM does not depend on the pool")
	case n.Goal() == Down && (inPool || hasVM):
		n.enter(Destroy, nil)
	case n.Goal() == Down:
		n.parts.VMs.NoteNone(n.Name)
		n.enter(Release, nil)
	default:
		c.chooseWayUp(n, inPool, hasVM, givenUp)
	}
}

func (c *checking) chooseWayUp(n *Node, inPool, hasVM, givenUp bool) {
	// A VM is this request's own only if Slurm's asking is old news, or no concern.
	asFound := (c.Adopted && !n.parts.VMs.Unknown(n.Name) || n.NoSlurm) && !c.OldVM
	switch {
	case asFound && hasVM && (inPool || n.NoSlurm): // without Slurm, nothing shows that it is not in use
		n.enterBoot(c.Adopted)
		n.InSync = inPool
	case inPool && !hasVM && !givenUp && !n.parts.VMs.Unknown(n.Name): // only its name is there
		n.enterBuild(true)
	case hasVM || inPool && !asFound:
		if givenUp {
			n.Note(event.Rebuilt, "Slurm would reject its old VM, so that VM is destroyed first")
		}
		n.enter(Replace, nil)
		n.NeverRegistered = n.NeverRegistered || n.parts.Runs.Builds(n.Name)
	default:
		n.enterBuild(c.Adopted || inPool) // a run that we know nothing of may be building it
	}
}

// mustList reports whether the next step depends on the resource list. That is
// slow, so a plain resume or suspend does without it.
func (c *checking) mustList(n *Node, inPool bool) bool {
	mayHaveVM := n.Goal() == Down || c.OldVM || n.Excluded
	costsNothing := n.parts.Seen.InventoryAtHand() || !n.parts.Runs.KnowsAddresses()
	return c.Adopted || n.NoSlurm || !inPool && mayHaveVM || costsNothing
}

// Static reports whether the node's VM exists whatever the pool says.
func (n *Node) Static() (static, known bool) {
	if n.Verified || !n.Excluded {
		return false, true
	}
	inPool, known := n.InPool()
	if !known || inPool {
		return false, known
	}
	return n.listed()
}
