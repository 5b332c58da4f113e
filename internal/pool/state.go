package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// State is all that the decision remembers. The journal stores it as JSON, so
// every field name and constant here is part of the journal's format.
type State struct {
	Requests  []Request                   `json:"requests,omitempty"`
	Work      map[hostlist.Name]Work      `json:"work,omitempty"`
	Runs      []Run                       `json:"runs,omitempty"`
	Holds     map[hostlist.Name]Hold      `json:"holds,omitempty"`
	Strikes   map[StrikeKey]Strike        `json:"strikes,omitempty"`
	Orphans   map[hostlist.Name]time.Time `json:"orphans,omitempty"` // when each was first seen
	Reasons   map[hostlist.Name]string    `json:"reasons,omitempty"` // of drained nodes, which Slurm can wipe
	Addresses Addresses                   `json:"addresses,omitzero"`
	Trouble   *Trouble                    `json:"trouble,omitempty"`
}

// Idle reports whether nothing is in flight or held.
func (s State) Idle() bool {
	return len(s.Requests)+len(s.Work)+len(s.Runs)+len(s.Holds) == 0
}

// Clone returns a copy that can change without changing s. The sets inside
// requests and runs are shared: they are replaced, never edited.
func (s State) Clone() State {
	s.Requests = slices.Clone(s.Requests)
	s.Runs = slices.Clone(s.Runs)
	s.Work = cloneMap(s.Work)
	s.Holds = cloneMap(s.Holds)
	s.Strikes = cloneMap(s.Strikes)
	s.Orphans = cloneMap(s.Orphans)
	return s
}

func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// Verb is what a request asks for.
type Verb string

// The verbs, one for each program or command that changes things.
const (
	Resume     Verb = "resume"
	Suspend    Verb = "suspend"
	ResumeFail Verb = "resume-fail"
	Recover    Verb = "recover"
	Reconcile  Verb = "reconcile"
)

// Goal returns where the verb takes a node.
func (v Verb) Goal() Goal {
	if v == Resume {
		return Up
	}
	return Down
}

// UnderWay reports whether Slurm already takes the node where the verb does.
func (v Verb) UnderWay(n cluster.Node) bool {
	if v == Resume {
		return n.Is(cluster.PoweringUp)
	}
	return n.Unwanted()
}

// RequestID names a request. IDs sort in the order in which they were made.
type RequestID string

// Request is one call of a hook or command. It stays in the State, with the
// nodes that remain, until each has been checked against Slurm.
type Request struct {
	ID    RequestID    `json:"id"`
	Verb  Verb         `json:"verb"`
	At    time.Time    `json:"at"`
	Nodes hostlist.Set `json:"nodes,omitempty"`
	// Ask holds the nodes that Slurm was not powering that way when the request
	// was made. For the others the request is only a reason to look, so one that
	// is handled late cannot undo what Slurm has done since.
	Ask     hostlist.Set `json:"ask,omitempty"`
	Force   bool         `json:"force,omitempty"`
	Rebuild bool         `json:"rebuild,omitempty"`
	NoSlurm bool         `json:"no_slurm,omitempty"`
}

// Goal is where a node is going.
type Goal string

// The goals.
const (
	Up   Goal = "up"
	Down Goal = "down"
)

// Step is what a node needs next.
type Step string

// Going up is Check, Destroy (only with an old VM), Build, Boot. Going down is
// Check, Destroy, Release.
const (
	Check   Step = "check"   // learn whether it is static, and whether it has a VM
	Destroy Step = "destroy" // out of the pool, until a run has destroyed its VM
	Build   Step = "build"   // in the pool, until a run has built its VM
	Boot    Step = "boot"    // wait for slurmd
	Retain  Step = "retain"  // it runs: see that it is in the pool
	Release Step = "release" // its VM is gone: give it back to Slurm
)

// Work is one node on its way up or down.
type Work struct {
	Goal  Goal      `json:"goal"`
	Step  Step      `json:"step"`
	Since time.Time `json:"since"`

	Synced    bool         `json:"synced,omitempty"`   // the pool variable matches Step
	Mark      Mark         `json:"mark,omitempty"`     // the run that carries Step
	LastRun   RunID        `json:"last_run,omitempty"` // the last run that carried it
	Tries     int          `json:"tries,omitempty"`    // runs that failed to do Step
	NotBefore time.Time    `json:"not_before,omitzero"`
	Stalled   time.Time    `json:"stalled,omitzero"` // since when the service or others hold it up
	Cause     *fault.Cause `json:"cause,omitempty"`  // why it was handed back
	Snag      *fault.Cause `json:"snag,omitempty"`   // what went wrong last, if it goes on

	Started time.Time    `json:"started,omitzero"`  // when its build run started
	Built   time.Time    `json:"built,omitzero"`    // when that run ended
	Version StateVersion `json:"version,omitempty"` // of its VM, after a run that errored

	NoSlurm   bool `json:"no_slurm,omitempty"`
	Force     bool `json:"force,omitempty"`
	Adopted   bool `json:"adopted,omitempty"`   // found powering up with no request, and not yet given a run
	Lapsed    bool `json:"lapsed,omitempty"`    // a suspend came since: the next resume is new
	Rerun     bool `json:"rerun,omitempty"`     // a run besides its own may have built its VM
	Offered   bool `json:"offered,omitempty"`   // its name may have reached the pool
	OldVM     bool `json:"old_vm,omitempty"`    // it may have a VM from before this request
	Override  bool `json:"override,omitempty"`  // a person's drain is to be lifted
	Hurried   bool `json:"-"`                   // the last step was cut short to see its drain
	Young     bool `json:"young,omitempty"`     // its old VM never registered, so it still might
	Returning bool `json:"returning,omitempty"` // Slurm has yet to be made to power it down
	Fenced    bool `json:"fenced,omitempty"`    // no job can start on it
	Unbuilt   bool `json:"unbuilt,omitempty"`   // its run failed to build it, so no slurmd can start
	Gone      bool `json:"gone,omitempty"`      // a run has destroyed its VM

	Closure *Closure `json:"closure,omitempty"`
}

// Closure is a person's drain or down, kept in case powering down clears it.
type Closure struct {
	Reason string `json:"reason"`
	Down   bool   `json:"down,omitempty"`
	// Settled is set once it is seen on a node that is off. If it goes after
	// that, a person lifted it.
	Settled bool `json:"settled,omitempty"`
}

// Hold keeps jobs off a powered-down node for a while.
type Hold struct {
	Until  time.Time    `json:"until"`
	Cause  *fault.Cause `json:"cause"`
	Placed bool         `json:"placed,omitempty"` // Slurm has shown our drain
}

// StrikeKey is a node's name, or a kind followed by a star.
type StrikeKey string

// Strike counts failures since the last success.
type Strike struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// Trouble is the failure of the last call to the workspace.
type Trouble struct {
	Cause *fault.Cause `json:"cause"`
	Since time.Time    `json:"since"`
	Tried time.Time    `json:"tried,omitzero"`
}

// Accept adds a new request. It replaces what earlier requests still had to
// ask Slurm for the same nodes.
func (s *State) Accept(r Request) Event {
	for i, earlier := range s.Requests {
		switch {
		case r.NoSlurm:
			s.Requests[i].Nodes = earlier.Nodes.Without(r.Nodes)
		case earlier.Verb.Goal() != r.Verb.Goal():
			s.Requests[i].Nodes = earlier.Nodes.Filter(func(n hostlist.Name) bool {
				return !earlier.Ask.Has(n) || !r.Ask.Has(n)
			})
		}
	}
	s.Requests = append(s.Requests, r)
	if s.Trouble != nil { // try at once, so that the caller gets a fresh answer
		s.Trouble = &Trouble{Cause: s.Trouble.Cause, Since: s.Trouble.Since}
	}
	return Event{At: r.At, Kind: Requested, Nodes: r.Nodes, Text: string(r.Verb)}
}
