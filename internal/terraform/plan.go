package terraform

import (
	"fmt"
	"io"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Action is Terraform's word for what a plan does to a resource.
type Action string

// The actions that we know. Any other counts as a delete.
const (
	Create  Action = "create"
	Read    Action = "read"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Move    Action = "move"
	Import  Action = "import"
	Remove  Action = "remove" // from the state, and not from the cloud
	Invoke  Action = "invoke" // our own word: the address is that of an action block, which Terraform runs
)

var actions = map[Action]struct {
	wording string
	counts  Counts
}{
	Create:  {"would be created", Counts{Add: 1}},
	Read:    {"would be read", Counts{}},
	Update:  {"would be updated", Counts{Change: 1}},
	Replace: {"would be replaced", Counts{Add: 1, Destroy: 1}},
	Delete:  {"would be destroyed", Counts{Destroy: 1}},
	Move:    {"would be moved from another address", Counts{}},
	Import:  {"would be imported", Counts{}},
	Remove:  {"would be removed from the state", Counts{}},
	Invoke:  {"would be invoked", Counts{}},
}

// known returns the action, or Delete for one that we do not know.
func (a Action) known() Action {
	if _, ok := actions[a]; ok {
		return a
	}
	return Delete
}

// Destroys reports whether the action loses what the resource holds.
func (a Action) Destroys() bool { return actions[a.known()].counts.Destroy > 0 }

// Wording says what would happen to the resource, such as "would be replaced".
func (a Action) Wording() string {
	if a != a.known() {
		return fmt.Sprintf("might be destroyed (unknown action %.40q)", string(a))
	}
	return actions[a].wording
}

// Change is one thing that a plan does.
type Change struct {
	Address Address `json:"address"`
	Action  Action  `json:"action"`
}

func (c Change) String() string { return string(c.Address) + " " + c.Action.Wording() }

// Counts is how many resources a plan adds, changes and destroys. A replace counts
// in the first and the last.
type Counts struct{ Add, Change, Destroy int }

func (c Counts) String() string {
	return fmt.Sprintf("%d to add, %d to change, %d to destroy", c.Add, c.Change, c.Destroy)
}

// Plan is what a run would do, by two accounts: the service's counts, and the log.
type Plan struct {
	Counts  Counts
	Counted bool // the plan has finished, and the service gave its counts
	Changes []Change
	// Vanished holds what Terraform had, and no longer finds.
	Vanished []Address
	// Whole says that the log was read to its end, in a form that we know, and
	// holds no error. If not, Changes is what could be read, and Problem says why.
	Whole   bool
	Problem *fault.Cause
}

// UnreadableHint is the next step for a plan whose log makes no sense.
const UnreadableHint = "compare it with the run's page; as a last resort, plan_guard: off applies plans without a check"

const maxChanges = 100_000

// ReadPlan returns what a plan's log says. Clean makes the log's words safe to show.
// A log needs no end mark if its summary follows all its changes, as Terraform prints it last.
func ReadPlan(log io.Reader, clean func(string) string) Plan {
	var plan Plan
	var failed, hasSummary, endsInSummary, tooLong bool
	var unseenInvocations int // no count of the service's has them
	inState := map[Address]bool{}
	end := scan(log, func(e event) {
		switch {
		case e.kind == diagnosed: // a plan that fails can still print changes and a summary
			failed = true
		case e.kind == summarized:
			hasSummary, endsInSummary = true, true
			unseenInvocations += e.invocations
		case len(plan.Changes)+len(plan.Vanished)+len(inState) >= maxChanges:
			tooLong = true
		case e.kind == refreshed:
			inState[e.address] = true
		case e.vanished():
			plan.Vanished, endsInSummary = append(plan.Vanished, Address(clean(string(e.address)))), false
		case e.kind == planned && e.action != "noop":
			change := Change{Address(clean(string(e.address))), Action(clean(string(e.action)))}
			plan.Changes, endsInSummary = append(plan.Changes, change), false
			if e.action == Invoke {
				unseenInvocations--
			}
			if e.action == Create && inState[e.address] { // a text log seldom says that it has vanished
				plan.Vanished = append(plan.Vanished, change.Address)
			}
		}
	})
	problem := func(words string) *fault.Cause {
		return fault.New(fault.Outage, "the plan's log %s", words).WithNext(UnreadableHint)
	}
	switch {
	case failed:
		plan.Problem = problem("contains an error")
	case end == brokenOff, end == unmarked && !endsInSummary, tooLong:
		plan.Problem = problem("is empty, cut short or too large")
	case !hasSummary:
		plan.Problem = problem("has no summary, or is in a form that slurm-tfe does not know")
	case unseenInvocations > 0:
		plan.Problem = problem("counts more actions to invoke than it shows")
	default:
		plan.Whole = true
	}
	return plan
}

// AddsUp reports whether the log is whole and accounts for the counts.
func (p Plan) AddsUp() bool { return p.Whole && p.Counted && p.logged() == p.Counts }

// logged counts the log's changes. A repeated line must not make up for a lost
// one; only deletes can repeat, as deposed objects share their resource's address.
func (p Plan) logged() Counts {
	var sum Counts
	seen := map[Change]bool{}
	for _, c := range p.Changes {
		if seen[c] && c.Action != Delete {
			continue
		}
		seen[c] = true
		one := actions[c.Action.known()].counts
		sum = Counts{sum.Add + one.Add, sum.Change + one.Change, sum.Destroy + one.Destroy}
	}
	return sum
}

// Destroys returns the nodes whose instances the plan deletes or replaces.
func (p Plan) Destroys(instance Address) hostlist.Set {
	nodes := hostlist.Set{}
	for _, c := range p.Changes {
		if name, ok := instance.node(c.Address); ok && c.Action.Destroys() {
			nodes.Add(name)
		}
	}
	return nodes
}
