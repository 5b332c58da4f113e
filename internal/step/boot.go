package step

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// booting waits for slurmd.
type booting struct {
	plain
	Adopted bool `json:"adopted,omitempty"` // its VM was found, not built
}

func (n *Node) enterBoot(adopted bool) {
	n.enter(Boot, &booting{Adopted: adopted})
	n.InSync = true
}

func (b *booting) vm() VM { return VM{Adopted: b.Adopted} }

func (*booting) need(*Node) Need { return Need{InPool: true} }

func (b *booting) act(n *Node) {
	if isOldVM(n.LastError) && !n.Kept() { // its old VM may go at last
		n.HeadFor(Up)
		return
	}
	n.Wish = Wish{Undrained, "its old VM is gone"}
	limit := n.parts.Boots.Limit(n.Name)
	ours, _ := n.parts.VMs.GivenUp(n.Name) // a VM that we did not build is left to ResumeTimeout
	leftAlone := !ours || n.Kept() || n.Paused() || n.Slurm.Is(cluster.Rebooting)
	if limit > 0 && !leftAlone && n.parts.Seen.Due(n.BootStart().Add(limit)) {
		b.missed(n, limit)
	}
}

// BootStart returns since when the node's VM has been booting.
func (w Work) BootStart() time.Time { return cmp.Or(w.Built.Ended, w.Since) }

// missed gives up a VM that is late, so that its job moves on. A job that cannot be requeued would end,
// even if the VM registered as it was being replaced. So it goes on waiting, until ResumeTimeout.
func (*booting) missed(n *Node, limit time.Duration) {
	job, known := n.JobAtStake()
	alreadyTold := n.LastError != nil && n.LastError.Kind == fault.Timeout
	if !known || job != "" && alreadyTold {
		return
	}
	cause := fault.New(fault.Timeout, "slurmd did not register within %s (boot_timeout)", text.Duration(limit)).
		WithNext("slurm-tfe history shows a probe of the VM; if it was only slow, raise boot_timeout")
	n.parts.Slurm.Probe(n.Name)
	if job != "" {
		n.LastError = cause
		n.NoteCause(event.Waiting, n.LastRun, cause)
		return
	}
	n.parts.Boots.CountLate(n.Name, n.BootStart())
	n.keepFailedVM(cause)
	n.fail(cause)
}

func (*booting) actWithoutSlurm(n *Node) {
	if n.InSync {
		n.end(event.Ready, "it has its VM; Slurm was not asked")
	}
}
