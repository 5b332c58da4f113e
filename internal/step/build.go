package step

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/boots"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// building adds the node to the pool, until a run has built its VM.
type building struct {
	Offered  bool                   `json:"offered,omitempty"` // its name may have reached the pool
	MayExist bool                   `json:"rerun,omitempty"`
	Version  terraform.StateVersion `json:"version,omitempty"` // of the VM that an earlier run built
}

func (n *Node) enterBuild(vmMayExist bool) { n.enter(Build, &building{MayExist: vmMayExist}) }

func (b *building) vm() VM {
	return VM{Untouched: !b.Offered && !b.MayExist, MayExist: b.MayExist, Version: b.Version}
}

func (b *building) hear(news News) {
	switch news {
	case Offered:
		b.Offered = true
	case PoolRefused:
		b.Offered = b.MayExist
	case leftRun:
		b.MayExist = true
	default:
	}
}

func (b *building) act(n *Node) {
	n.Wish = Wish{Undrained, "its old VM is gone"}
	b.actWithoutSlurm(n)
}

func (b *building) actWithoutSlurm(n *Node) {
	if n.Paused() && n.Attempt.Mark == "" { // a person's own run may build it meanwhile
		b.MayExist = b.MayExist || b.Offered
	}
	n.failIfStuck()
}

func (b *building) need(n *Node) Need {
	// A node that already has a VM may have a job by now, so a run needs Slurm's word.
	needsSlurm := b.Offered && b.MayExist && !n.NoSlurm
	return Need{InPool: true, Run: n.mayRun() && (n.Shown || !needsSlurm) && !n.parts.Room.Awaits(n.Name)}
}

func (b *building) runEnded(n *Node, o Outcome) {
	switch {
	case o.Result == Unchanged && n.parts.VMs.Vanished(n.Name): // it is there after all
		n.parts.VMs.NoteVanished(n.Name, false)
		n.fail(errStanding)
	case o.Result == Unchanged:
		n.fail(errOldVM)
	case o.Result == Failed:
		b.failed(n, o.Cause)
	default:
		b.built(n, o)
	}
}

func (b *building) failed(n *Node, cause *fault.Cause) {
	lastTry := n.LastTry()
	mayPass := cause.Kind == fault.Transient || cause.Quota && n.parts.Room.IsFor(n.Name)
	if !mayPass || lastTry && !n.worthWaiting() {
		n.fail(cause)
		n.Hear(buildFailed)
		return
	}
	n.Built = boots.BuildTimes{}
	n.retry(cause)
	if lastTry {
		n.WaitsOn = true
		n.Attempt.NotBefore = n.Now.Add(min(n.RetryWait(), n.ResumeTimeout/20))
	}
}

// built moves on a node that has its VM. If the run failed in a way that another
// might not, such as a provisioner's dropped connection, the node goes in one
// more: a run needs an instance among its targets.
func (b *building) built(n *Node, o Outcome) {
	if n.Built.Ended.IsZero() {
		n.Built = o.Times
		if o.Result == Succeeded {
			n.parts.VMs.NoteBuilt(n.Name, o.Unsaved)
		}
		n.NoteCause(event.Built, n.LastRun, &fault.Cause{Text: "it has its VM"})
	}
	n.parts.VMs.NoteVanished(n.Name, false)
	n.Suspect, b.Version = "", cmp.Or(o.Version, b.Version)
	worthAnother := o.Cause != nil && (o.Result == ProbablyDone || o.Cause.Kind == fault.Transient)
	if worthAnother && !n.LastTry() {
		n.retry(o.Cause)
		return
	}
	old := n.Progress
	n.enterBoot(false)
	n.Built, n.Stalled, n.LastError = old.Built, time.Time{}, o.Cause
	if o.Cause != nil {
		n.NoteCause(event.Waiting, n.LastRun, o.Cause)
	} else if isOldVM(old.LastError) {
		n.LastError = old.LastError
	}
}
