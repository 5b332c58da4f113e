// Package step takes one node through the steps of its life, up or down.
//
// A step is a type with a file of its own. It is given its own fields, which exist only while it
// lasts, and a Node. It reaches the rest of the decision only through Parts.
//
// To add a step, give it a name and a row below, and list it in the rows that it may follow. Then
// write its type, which embeds plain and replaces the methods of stage that it needs. Fields with
// a json tag are stored in the journal.
package step

import "github.com/slurm-tfe/slurm-tfe/internal/terraform"

// Step is what a node needs next.
type Step string

// The steps of a node's life.
const (
	Done      Step = ""           // it has no work
	CheckUp   Step = "check_up"   // learn whether it is static, and whether it has a VM
	Replace   Step = "replace"    // destroy its old VM, which Slurm would reject
	Build     Step = "build"      // build its VM
	Boot      Step = "boot"       // wait for slurmd
	Retain    Step = "retain"     // it runs: see that it is in the pool
	CheckDown Step = "check_down" // as CheckUp
	Destroy   Step = "destroy"    // destroy its VM
	Keep      Step = "keep"       // its VM stays: see that it is in the pool
	Release   Step = "release"    // return it to service
)

// steps is the one table of a node's life. Any step may also end the work, or
// start again. A test keeps the table in the manual equal to it.
var steps = map[Step]struct {
	goal  Goal
	clone func(stage) stage
	next  []Step
}{
	Done:      {"", clone[plain], []Step{CheckUp, CheckDown, Retain, Destroy, Keep, Release}},
	CheckUp:   {Up, clone[checking], []Step{Replace, Build, Boot, Retain, CheckDown, Release}},
	Replace:   {Up, clone[replacing], []Step{Build, Boot, Retain, Destroy}},
	Build:     {Up, clone[building], []Step{Boot, Retain, Replace, Destroy, Release}},
	Boot:      {Up, clone[booting], []Step{Retain, Replace, Destroy}},
	Retain:    {Up, clone[retaining], []Step{CheckUp, CheckDown}},
	CheckDown: {Down, clone[checking], []Step{Destroy, Release, CheckUp, Retain}},
	Destroy:   {Down, clone[destroying], []Step{Release, Keep, Replace, Retain}},
	Keep:      {Down, clone[keeping], []Step{Release, CheckUp, CheckDown, Retain}},
	Release:   {Down, clone[releasing], []Step{Build, CheckUp, CheckDown, Retain}},
}

// A stage is one step: what it knows, and what it does.
type stage interface {
	// act does the step's part, and enters the next step if it can.
	act(*Node)
	// actWithoutSlurm does only the workspace's part, for --no-slurm.
	actWithoutSlurm(*Node)
	// need says what the step needs of the pool and of the next run.
	need(*Node) Need
	// runEnded moves the work on by what its run did.
	runEnded(*Node, Outcome)
	// hear takes news from outside the step.
	hear(News)
	// vm says what the step knows of the node's VM.
	vm() VM
}

// plain is a step that does nothing.
type plain struct{}

func (plain) act(*Node)               {}
func (plain) actWithoutSlurm(*Node)   {}
func (plain) need(*Node) Need         { return Need{} }
func (plain) runEnded(*Node, Outcome) {}
func (plain) hear(News)               {}
func (plain) vm() VM                  { return VM{} }

// clone returns a copy of a stage, or a new S in place of nil.
func clone[S any, P interface {
	*S
	stage
}](old stage) stage {
	if s, ok := old.(P); ok {
		return P(new(*s))
	}
	return P(new(S))
}

// Need is what a step needs of the workspace.
type Need struct {
	InPool, OutOfPool bool
	Run               bool // it goes in the next run
}

// News is something that happens outside a step, and may matter to it.
type News int

// The kinds of news.
const (
	Offered     News = iota // the node's name is about to be written to the pool
	PoolRefused             // the service refused that write
	OldVMSeen               // the node has a VM from before this request
	leftRun                 // its run is over, and did not finish the step
	buildFailed             // its run failed to build it
	newLook                 // Slurm was asked again, so what it showed before is old
)

// VM is what a step knows of the node's VM. It is all that the other steps can read of it.
type VM struct {
	Untouched bool // the work has not reached the workspace, and knows of no VM
	Adopted   bool // the node was found powering up, with no request
	Old       bool // it may be from before this request
	MayExist  bool // a run besides the step's own may have built it
	Closed    bool // no job can start on it
	Destroyed bool // a run has destroyed it, whatever the resource list says
	Version   terraform.StateVersion
}

// Goal is where a node is going.
type Goal string

// The goals.
const (
	Up   Goal = "up"
	Down Goal = "down"
)

// Goal returns where the step takes a node.
func (s Step) Goal() Goal { return steps[s].goal }

// Checks reports whether the step is the first of new work.
func (s Step) Checks() bool { return s == CheckUp || s == CheckDown }

// Destroys reports whether the step destroys a VM.
func (s Step) Destroys() bool { return s == Replace || s == Destroy }

// NeedsRun reports whether only a run can finish the step.
func (s Step) NeedsRun() bool { return s == Build || s.Destroys() }
