package step

import (
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// Node is one node in one decision: its work, and how Slurm shows it.
type Node struct {
	Work
	Given
	// Wish is what the work wants of the node's drain. The decision weighs it against the other drains.
	Wish Wish
	// BadMove is set if a step tried to enter one that cannot follow it, which is a bug.
	BadMove bool

	parts    *Parts
	arriving *Request // while it is being taken in
}

// Given is what stays the same throughout a decision.
type Given struct {
	Name  hostlist.Name
	Now   time.Time
	Slurm cluster.Node
	Shown bool // Slurm has answered, and has the node

	Excluded bool // Slurm never suspends it
	Declared bool // it is in slurm.conf

	PollInterval, GiveUpAfter, ResumeTimeout time.Duration
}

// Wish is what the work wants of a node's drain.
type Wish struct {
	For Service
	Why string // for the log
}

// Service is whether a node takes jobs.
type Service int

// What can be wished for.
const (
	AsItIs    Service = iota
	Drained           // its VM is to be destroyed
	Undrained         // free of our drain, and otherwise as it is
	InService         // free of every drain and down but a person's
)

// WishInService asks for the node to be free of every drain but a person's.
func (n *Node) WishInService(why string) { n.Wish = Wish{For: InService, Why: why} }

// NewNode returns a node that can change without changing the work that it is given.
func NewNode(w Work, given Given, parts *Parts) Node {
	w.stage = w.ownStage()
	return Node{Work: w, Given: given, parts: parts}
}

// Need returns what the work needs of the workspace.
func (n *Node) Need() Need { return n.stage.need(n) }

// Hear gives the step some news.
func (n *Node) Hear(news News) { n.stage.hear(news) }

// ClosedBy returns who has taken the node out of service. An administrator who
// recovers it with --force has made the drain ours.
func (n *Node) ClosedBy() cluster.Author {
	if n.Override {
		return cluster.Us
	}
	return n.Slurm.ClosedBy()
}

// enter is the only way from one step to another. With nil, the step starts knowing nothing.
func (n *Node) enter(next Step, knowing stage) {
	allowed := next == Done || next == n.Step || slices.Contains(steps[n.Step].next, next)
	if !allowed {
		n.BadMove = true
		return
	}
	n.Progress, n.Wish = Progress{Step: next, stage: steps[next].clone(knowing)}, Wish{}
}

// Begin enters a step for a new request.
func (n *Node) Begin(first Step) { n.begin(first, nil) }

func (n *Node) begin(first Step, knowing stage) {
	n.enter(first, knowing)
	n.Intent = Intent{Since: n.Now}
}

// end ends the work, and says why.
func (n *Node) end(kind event.Kind, text string) {
	n.Note(kind, text)
	n.enter(Done, nil)
}

// HeadFor starts new work towards the goal, from wherever the old work has come.
func (n *Node) HeadFor(goal Goal) {
	check, destroy := CheckUp, Replace
	if goal == Down {
		check, destroy = CheckDown, Destroy
	}
	if n.Step == Build && n.parts.VMs.Of(n.Name).Standing == vm.NoRecord { // it has begun in this turn
		n.parts.VMs.NoteBuilding(n.Name)
	}
	switch old, itsVM := n.Progress, n.VM(); {
	case old.Step.Destroys(): // whatever the goal, the old VM goes first
		n.Begin(destroy)
		n.Attempt.Mark, n.InSync = old.Attempt.Mark, old.InSync
	case old.Step == Build || old.Step == Boot:
		n.parts.Runs.LookAt(n.Work) // it may now be unwanted
		n.Begin(destroy)
		n.NeverRegistered = true
	case itsVM.Destroyed && goal == Up: // a check might still find the VM in the list
		n.Begin(Build)
	case itsVM.Destroyed:
		n.begin(Release, n.stage)
	default:
		n.Begin(check)
		if itsVM.Old || old.Step == CheckDown {
			n.Hear(OldVMSeen)
		}
	}
}
