// Package cluster holds Slurm's view of nodes and jobs, as plain values.
package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Flags is the state of a node. An idle, healthy node has none.
type Flags uint32

// The parts of a node's state that matter to power saving.
const (
	Allocated Flags = 1 << iota
	Completing
	Down
	Drain
	NotResponding
	InvalidReg
	PowerUpAsked
	PoweringUp
	PowerDownAsked
	PoweringDown
	PoweredDown
	Rebooting
	Reserved
	Cloud
	Maintenance
	Failing
	Planned
	Dynamic
	DynamicFuture
)

var flagsByWord = map[string]Flags{
	"allocated": Allocated, "mixed": Allocated, "completing": Completing,
	"down": Down, "drain": Drain, "fail": Drain | Failing,
	"not_responding": NotResponding, "unknown": NotResponding, "future": NotResponding,
	"invalid_reg": InvalidReg, "cloud": Cloud,
	"power_up": PowerUpAsked, "powering_up": PoweringUp,
	"power_down": PowerDownAsked, "powering_down": PoweringDown, "powered_down": PoweredDown,
	"reboot_requested": Rebooting, "reboot_issued": Rebooting,
	"reserved": Reserved, "maintenance": Reserved | Maintenance,
	"planned": Planned, "dynamic_norm": Dynamic, "dynamic_future": DynamicFuture,
}

// ParseFlags reads a state such as idle+cloud+powered_down.
func ParseFlags(state string) Flags {
	var flags Flags
	for word := range strings.SplitSeq(strings.ToLower(state), "+") {
		flags |= flagsByWord[word]
	}
	return flags
}

// Reasons with a fixed wording.
const (
	ReasonPrefix        = "slurm-tfe: " // starts every reason that we write
	ReasonResumeTimeout = "ResumeTimeout reached"
	ReasonNotResponding = "Not responding"
)

// Node is a node as Slurm shows it.
type Node struct {
	Flags  Flags
	State  string // Slurm's words for Flags
	Reason string
	Since  time.Time // when the reason was last set; zero if it has none
}

// Nodes holds every node that Slurm shows.
type Nodes map[hostlist.Name]Node

// Is reports whether the node has any of the flags.
func (n Node) Is(flags Flags) bool { return n.Flags&flags != 0 }

// Off reports whether Slurm is powering the node down, or has done so.
func (n Node) Off() bool { return n.Is(PoweringDown|PoweredDown) && !n.Is(PoweringUp) }

// Claimed reports whether the node is off, and Slurm is about to power it up.
func (n Node) Claimed() bool { return n.Off() && n.Is(Allocated|PowerUpAsked) }

// JobLanded reports whether the node is off, and Slurm has given it a job. A drain would requeue that job.
func (n Node) JobLanded() bool { return n.Off() && n.Is(Allocated) }

// Unwanted reports whether the node is off, and nobody has asked for it.
func (n Node) Unwanted() bool { return n.Off() && !n.Claimed() }

// AwaitsPowerSaving reports whether Slurm's next round of power saving will call a hook for the node.
func (n Node) AwaitsPowerSaving() bool {
	toSuspend := n.On() && n.Is(PowerDownAsked) && !n.Is(Allocated|Completing)
	return toSuspend || n.Claimed() && n.Is(PoweredDown)
}

// On reports whether Slurm takes the node to have a VM, healthy or not.
func (n Node) On() bool { return !n.Is(PoweringUp | PoweringDown | PoweredDown) }

// StaysOn reports whether the node is on, and Slurm has not been asked to power it down.
func (n Node) StaysOn() bool { return n.On() && !n.Is(PowerDownAsked) }

// Registered reports whether the node's slurmd has joined, and answers.
func (n Node) Registered() bool { return n.On() && !n.Is(NotResponding|InvalidReg) }

// TimedOut reports whether Slurm gave the node up at ResumeTimeout, and no person
// had closed it.
func (n Node) TimedOut() bool {
	return n.Is(Down) && strings.Contains(n.Reason, ReasonResumeTimeout) && n.ClosedBy() != Person
}

// Dead reports whether Slurm set the node down because its slurmd stopped
// answering, and it is silent still. Since tells when.
func (n Node) Dead() bool {
	if !n.On() || !n.Is(Down) || !n.Is(NotResponding) {
		return false
	}
	first := n.findings()[0]
	return (first == ReasonNotResponding || first == reasonPowerDownASAP) && n.ClosedBy() == Slurm
}

// Author is who took a node out of service.
type Author int

// The authors of a drain or a down.
const (
	Nobody Author = iota
	Us
	Slurm // for a node that did not come up, is silent or is to be powered down
	Person
	SlurmCheck // Slurm found a fault on a running node, such as a prolog that failed
)

const (
	reasonJoint         = " : " // later versions of Slurm add their reason to the one that is there
	reasonPowerDownASAP = "POWER_DOWN_ASAP"
)

// The reasons with which Slurm closes a node that it finds at fault, from its source.
// The reason's user is no help: slurmd's drains are root's, as an administrator's are.
var (
	checkReasons = []string{
		"Prolog error", "Epilog error", "Prolog/Epilog failure", "Job env setup error", "Duplicate jobid",
		"Kill task failed", "Job not running", "batch job complete failure",
		"SlurmdSpoolDir is full", "switch_g_job_postfini failed",
		"Low RealMemory", "Low CPUs", "Low TmpDisk", "Low socket*core*thread count", "Bad core count",
		"Could not unpack gres data", "Node unexpectedly rebooted", "reboot timed out",
	}
	checkPrefixes = []string{"gres/", "RestrictedCoresPerGPU", "Reported active features ("}
)

// isCheck reports whether the reason is Slurm's own words, with at most its details
// after them. A person's note that starts with the same words is the person's.
func isCheck(reason string) bool {
	words, _, _ := strings.Cut(reason, ", Low ")
	for _, details := range []string{" (reported:", " (JobId="} {
		words, _, _ = strings.Cut(words, details)
	}
	return slices.Contains(checkReasons, words) ||
		slices.ContainsFunc(checkPrefixes, func(prefix string) bool { return strings.HasPrefix(reason, prefix) })
}

// isPowerSaving reports whether the reason is one that Slurm gives a node that is silent, or is to be powered down.
func isPowerSaving(reason string) bool {
	return strings.HasPrefix(reason, ReasonResumeTimeout) || reason == ReasonNotResponding ||
		reason == reasonPowerDownASAP
}

// rebootSteps are the words with which Slurm follows a reboot.
var rebootSteps = []string{"Reboot ASAP", "reboot requested", "reboot issued"}

// findings returns the parts of the reason, of which there is at least one. It leaves out the steps of a reboot
// that has ended in something else. A reboot that is under way is still the business of whoever asked for it.
func (n Node) findings() []string {
	parts := strings.Split(n.Reason, reasonJoint)
	isStep := func(part string) bool { return slices.Contains(rebootSteps, part) }
	if n.Is(Rebooting) || isStep(parts[len(parts)-1]) {
		return parts
	}
	return slices.DeleteFunc(parts, isStep)
}

// ClosedBy returns who drained the node or set it down. A reason counts as a person's
// if any part of it is not known to be ours or Slurm's.
func (n Node) ClosedBy() Author {
	switch {
	case !n.Is(Down | Drain):
		return Nobody
	case strings.HasPrefix(n.Reason, ReasonPrefix):
		return Us
	case n.Is(InvalidReg):
		return Slurm
	}
	parts := n.findings()
	switch {
	case slices.ContainsFunc(parts, func(part string) bool { return !isPowerSaving(part) && !isCheck(part) }):
		return Person
	case isCheck(parts[0]):
		return SlurmCheck
	}
	return Slurm
}
