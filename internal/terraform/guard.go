package terraform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// GuardMode is the setting plan_guard. An empty one is Protect.
type GuardMode string

// The modes of the guard.
const (
	Protect GuardMode = "protect" // refuses an unexpected change, unless it only creates, imports or moves
	Strict  GuardMode = "strict"  // refuses any unexpected change
	Off     GuardMode = "off"
)

// ErrPlansHidden is why no run is queued behind the strict proxy while the guard is on.
var ErrPlansHidden = fault.New(fault.Settings,
	"the plan guard is on, but the hub's proxy lets no plan be read, so no run is queued").
	WithNext("to apply plans without a check, add this line to slurm-tfe.yaml: plan_guard: off")

// Guard decides whether a plan does only what its run is for.
type Guard struct {
	Mode  GuardMode
	Allow []Pattern
	// Machines names the cluster's nodes and static instances, as far as they are
	// known. It tells whose a key is when one name is the start of another.
	Machines hostlist.Set
	// PoolNodes names all the nodes that may be in the pool. Any other machine is static.
	PoolNodes hostlist.Set
	// Replaceable names the run's Build nodes whose VM the plan may replace or delete.
	Replaceable hostlist.Set
	// Listed holds the addresses in the workspace's resource list, or is nil if that was not read.
	Listed []Address
}

// Verdict is what may be done with a plan.
type Verdict string

// The verdicts. Only Safe lets a run be confirmed.
const (
	Safe       Verdict = "safe"
	Unsafe     Verdict = "unsafe"
	Unreadable Verdict = "unreadable" // it could not be checked; reading it again may help
)

// Review is the guard's answer.
type Review struct {
	Verdict Verdict
	// Unexpected holds the changes that make the plan unsafe, the worst first, or those
	// that are let through in a safe one.
	Unexpected []Change
	// Summary is one line of at most MaxSummary characters. It is empty for a plan
	// that was read whole, and does only what is expected.
	Summary string
	// NeedsList says that the plan is Unreadable only until the guard is given Listed.
	NeedsList bool

	refusal *fault.Cause
}

// MaxSummary bounds a review's summary, which goes in reasons and comments.
const MaxSummary = 400

// Cause returns why the plan cannot be confirmed, or nil if it can.
func (r Review) Cause() *fault.Cause {
	switch r.Verdict {
	case Safe:
		return nil
	case Unsafe:
		return r.refusal
	default:
		return fault.New(fault.Outage, "the plan cannot be checked: %s", r.Summary).
			WithNext("run slurm-tfe doctor; as a last resort, plan_guard: off applies plans without a check")
	}
}

// Review judges the plan of a run. The extra targets are templates.
func (g Guard) Review(plan Plan, run Run, extraTargets []Address) Review {
	if g.Mode == Off {
		return Review{Verdict: Safe}
	}
	j := g.newJudge(plan, run, extraTargets)
	var refused []finding
	var letThrough []Change
	for _, f := range j.unexpected(plan.Changes) {
		if f.harm == harmless && g.Mode != Strict {
			letThrough = append(letThrough, f.Change)
		} else {
			refused = append(refused, f)
		}
	}
	canAskForList := g.Listed == nil && g.PoolNodes != nil
	switch {
	case len(refused) > 0: // what is missing from the log cannot undo these
		return j.refuse(refused, plan)
	case !plan.AddsUp():
		return Review{Verdict: Unreadable, Summary: oneLine(plan.doubt())}
	case canAskForList && slices.ContainsFunc(letThrough, j.createsOutsidePool):
		const doubt = "only the resource list can tell whether it creates again something that has vanished"
		return Review{Verdict: Unreadable, Summary: doubt, NeedsList: true}
	}
	return Review{Verdict: Safe, Unexpected: letThrough, Summary: summarize(letThrough)}
}

// doubt says why the plan does not add up.
func (p Plan) doubt() string {
	switch {
	case p.Problem != nil:
		return p.Problem.Text
	case !p.Counted:
		return "the service does not say how many resources it changes"
	case !p.Whole:
		return "its log could not be read"
	}
	return fmt.Sprintf("its log shows %s, but the service counts %s", p.logged(), p.Counts)
}

func oneLine(s string) string { return text.Clip(text.Line(s), MaxSummary) }

// summarize names as many changes as fit, and counts the rest.
func summarize(changes []Change) string {
	const longestAddress, roomForRest = 200, len("; and 1000000 more")
	var parts []string
	length := 0
	for _, c := range changes {
		c.Address = Address(text.Clip(string(c.Address), longestAddress))
		part := text.Line(c.String())
		length += len(part) + len("; ")
		if length > MaxSummary-roomForRest && len(parts) > 0 {
			parts = append(parts, fmt.Sprintf("and %d more", len(changes)-len(parts)))
			break
		}
		parts = append(parts, part)
	}
	return oneLine(strings.Join(parts, "; "))
}

// A judge tells the changes that a run is for from the others, and what harm those can do.
type judge struct {
	ownership
	run       Run
	allow     []Pattern
	protected hostlist.Set // the nodes to build whose VMs must stay
	pool      hostlist.Set
	rebuilt   map[Address]bool // what the plan creates or replaces
	had       map[Address]bool // what Terraform had before the plan
}

func (g Guard) newJudge(plan Plan, run Run, extra []Address) judge {
	pool := run.Nodes().Union(g.PoolNodes)
	j := judge{
		ownership: ownership{instance: run.Addresses.Instance, extra: extra, machines: pool.Union(g.Machines)},
		run:       run, allow: g.Allow, protected: run.Build.Without(g.Replaceable), pool: pool,
		rebuilt: map[Address]bool{}, had: map[Address]bool{},
	}
	for _, c := range plan.Changes {
		if name, ok := j.instance.node(c.Address); ok {
			j.machines.Add(name)
		}
		if c.Action == Create || c.Action == Replace {
			j.rebuilt[c.Address] = true
		}
	}
	for _, a := range g.Listed {
		j.had[a] = !j.surelyOf(pool, a) // the list lags, and a pool node's resources come and go
	}
	for _, a := range plan.Vanished {
		j.had[a] = true
	}
	return j
}

// unexpected returns the changes that the run is not for, the worst first.
func (j judge) unexpected(changes []Change) []finding {
	var found []finding
	for _, c := range changes {
		if !j.expects(c) {
			found = append(found, finding{c, j.harmOf(c)})
		}
	}
	slices.SortStableFunc(found, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.harm, b.harm), cmp.Compare(a.Address, b.Address))
	})
	return found
}

func (j judge) expects(c Change) bool {
	isProvisioner := slices.Contains(j.run.Addresses.Provisioners, c.Address.withoutKey())
	if c.Action == Read || isProvisioner || anyAllows(j.allow, c) {
		return true
	}
	if name, _ := j.instance.node(c.Address); j.protected.Has(name) && c.Action.Destroys() {
		return false
	}
	switch c.Action.known() {
	case Update:
		return j.surelyOf(j.run.Nodes(), c.Address)
	case Create, Replace:
		return j.surelyOf(j.run.Build, c.Address)
	case Delete:
		// A delete beside a create is of a deposed object: the rest of an earlier replace.
		isDeposed := j.rebuilt[c.Address] && j.surelyOf(j.run.Build, c.Address)
		return isDeposed || j.surelyOf(j.run.Destroy, c.Address)
	default:
		return false
	}
}

func (j judge) createsOutsidePool(c Change) bool {
	return c.Action == Create && !j.surelyOf(j.pool, c.Address)
}

// harmOf returns what an unexpected change can do. What the resource is decides only the wording.
func (j judge) harmOf(c Change) harm {
	isVolume := c.Address.resource().isVolume()
	_, isMachine := j.instance.node(c.Address)
	isNew := c.Action == Create && !j.had[c.Address]
	switch {
	case isNew, c.Action == Move, c.Action == Import: // with a change as well, Terraform calls these an update
		return harmless
	case c.Action == Create && isVolume:
		return emptiesVolume
	case c.Action == Create:
		return createsAgain
	case c.Action == Remove:
		return forgetsResource
	case c.Action == Invoke:
		return invokesAction
	case c.Action == Update:
		return updatesResource
	case isVolume:
		return erasesVolume
	case isMachine:
		return destroysMachine
	}
	return destroysResource
}
