package step

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
)

// releasing ends the work on a node that has no VM, or whose VM is kept.
type releasing struct {
	plain
	Destroyed bool `json:"gone,omitempty"`
}

func (n *Node) releaseDestroyed() { n.enter(Release, &releasing{Destroyed: true}) }

func (r *releasing) vm() VM { return VM{Destroyed: r.Destroyed} }

func (*releasing) act(n *Node) {
	if !n.parts.VMs.Unknown(n.Name) {
		n.parts.Holds.JoinStreak(n.Name)
		n.parts.Holds.JoinStop(n.Name)
	}
	if n.PowerDown {
		return
	}
	if !n.Slurm.Off() { // its VM registered while it was drained, so Slurm takes it to be up
		n.PowerDown = true
		n.powerDown()
		return
	}
	if n.AdminDrain != nil && !n.AdminDrain.Settled {
		return
	}
	by := n.ClosedBy()
	held := n.parts.Holds.Held(n.Name) && !n.Slurm.Is(cluster.Down)
	staysDrained := by == cluster.Person || n.DrainedForItsVM() || held
	if by == cluster.Nobody || staysDrained { // else the work lasts until Slurm shows it in service
		n.end(event.Off, "powered down")
	}
	n.Wish = Wish{InService, "it has no VM"}
}

func (*releasing) actWithoutSlurm(n *Node) { n.end(event.Off, "it has no VM; Slurm was not asked") }
