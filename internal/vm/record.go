// Package vm keeps a record of each pool node's VM, which says whether the VM may be destroyed.
//
// Slurm and the journal can both lose their state, so a VM is never destroyed because something is
// missing. It is destroyed only once someone has given it up.
package vm

import (
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Standing is what is known of a VM. The values are stored in the journal.
type Standing string

// The standings.
const (
	NoRecord Standing = ""
	Ours     Standing = "ours"     // we have asked for it to be built, and it has not joined Slurm
	InUse    Standing = "in_use"   // Slurm has shown its node as up
	GivenUp  Standing = "given_up" // see Grounds
	// Unknown is a VM that nobody has given up, on a node that Slurm does not show as up. It may have jobs.
	Unknown Standing = "unknown"
	// Unchecked is a node that we have made Slurm power down. If it turns out to have a VM, that is Unknown.
	Unchecked Standing = "unchecked"
)

// Grounds says who gave a VM up, and how we know. The values are stored in the journal.
type Grounds string

// The grounds for destroying a VM that has joined Slurm, or that we did not build.
const (
	HookCalled   Grounds = "hook"          // Slurm has called its suspend or resume-fail program
	PoweringDown Grounds = "powering_down" // we saw Slurm power its node down, or give it up at ResumeTimeout
	WentDown     Grounds = "went_down"     // its node was up and then down, within one life of slurmctld
	Command      Grounds = "command"
	OrderEnded   Grounds = "order"
	LeftPool     Grounds = "left_pool"
	JobCannotRun Grounds = "spare"     // we built it for a job that cannot get its other nodes
	MadeRoom     Grounds = "room"      // it was idle, and a job's node was refused for the quota
	Dead         Grounds = "dead"      // replace_dead_after has passed
	Inherited    Grounds = "inherited" // a journal of an earlier format was already destroying it
)

// bySlurm reports whether the grounds are Slurm's.
func (g Grounds) bySlurm() bool { return g == HookCalled || g == PoweringDown || g == WentDown }

// Record is what is known of one node's VM.
type Record struct {
	Standing Standing  `json:"standing"`
	Since    time.Time `json:"since"`
	Grounds  Grounds   `json:"grounds,omitempty"`
	// UpUnder is when the slurmctld started that last showed the node as up. It is zero until that is known.
	UpUnder time.Time `json:"up_under,omitzero" clock:"fixed"`
	// LostWhileKept is set if slurmctld lost a kept VM. The end of that keep does not give it up.
	LostWhileKept bool `json:"lost_while_kept,omitempty"`
}

// MayBeDestroyed reports whether the VM was given up, or is ours and has never joined.
func (r Record) MayBeDestroyed() bool { return r.Standing == GivenUp || r.Standing == Ours }

// StrangeToSlurm reports whether Slurm cannot give the VM up, because it does not know of it. When Slurm
// powers such a node down, that is only to take it from a job.
func (r Record) StrangeToSlurm() bool { return r.Standing == Unknown || r.Standing == Unchecked }

// Records has the record of each VM.
type Records map[hostlist.Name]Record

// Set changes a VM's standing.
func (rs Records) Set(name hostlist.Name, standing Standing, now time.Time) {
	if rs[name].Standing != standing {
		rs[name] = Record{Standing: standing, Since: now}
	}
}

// GiveUp lets the VM be destroyed, if the grounds apply to it.
func (rs Records) GiveUp(name hostlist.Name, grounds Grounds, now time.Time) {
	r := rs[name]
	if r.Standing == GivenUp || grounds.bySlurm() && r.StrangeToSlurm() {
		return
	}
	rs[name] = Record{Standing: GivenUp, Since: now, Grounds: grounds}
}

// With returns the nodes whose VMs have that standing.
func (rs Records) With(standing Standing) hostlist.Set {
	return hostlist.Keys(rs).Filter(func(name hostlist.Name) bool { return rs[name].Standing == standing })
}

// SlurmLetGo reports whether Slurm no longer takes the node to have the VM that it had while it was up.
func SlurmLetGo(n cluster.Node) bool { return !n.On() && !n.Is(cluster.Rebooting) }
