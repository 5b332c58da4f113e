package holds

import (
	"cmp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
)

// tooManyInARow is how many failures in a row hold a whole kind, though each could be bad luck.
const tooManyInARow = 3

// Failures counts what has failed since it last succeeded.
type Failures struct {
	Nodes  map[hostlist.Name]backoff.Backoff `json:"nodes,omitempty"`
	Kinds  map[hostlist.Kind]KindFailures    `json:"kinds,omitempty"`
	Plans  backoff.Backoff                   `json:"plans,omitzero"`   // tried for a held cluster
	Resets map[hostlist.Name]time.Time       `json:"resets,omitempty"` // see TryReset
	Denied map[hostlist.Kind]time.Time       `json:"denied,omitempty"` // see WeighDenials

	Unreachable map[hostlist.Kind]Streak `json:"unreachable,omitempty"`
}

// KindFailures counts the failures that may be a whole kind's.
type KindFailures struct {
	backoff.Backoff
	Node hostlist.Name `json:"node,omitempty"` // the last that failed
}

func (f Failures) clone() Failures {
	f.Nodes, f.Kinds, f.Resets = table.Clone(f.Nodes), table.Clone(f.Kinds), table.Clone(f.Resets)
	f.Denied, f.Unreachable = table.Clone(f.Denied), table.Clone(f.Unreachable)
	return f
}

// CountFailure holds the node or its kind, for as long as their record calls for. The node was requested at
// that time, which is zero if that is not known.
func (k *Keeper) CountFailure(name hostlist.Name, requested time.Time, cause *fault.Cause) {
	switch all := k.state.ClusterHold; {
	case cause.Kind == fault.OldVM: // the next VM will do
	case cause.Kind == fault.UnknownVM: // it has a drain of its own
	case all != nil && all.Cause.Kind == cause.Kind: // it is no fault of this node's
		k.JoinStop(name)
	case cause.Kind == fault.Exists: // every try would fail alike
		k.hold(name, Hold{Reason: reason.Reason{Cause: cause, Ends: reason.ByHand}})
	default:
		k.holdForAWhile(name, requested, cause)
	}
}

func (k *Keeper) holdForAWhile(name hostlist.Name, requested time.Time, cause *fault.Cause) {
	nodes := k.state.Failures.Nodes
	nodes[name] = k.counted(nodes[name], requested)
	own, ofKind := nodes[name].Count, k.countForKind(name, requested, cause)
	if cause.Kind == fault.Timeout {
		own-- // one timeout can be bad luck
	}
	if max(own, ofKind) == 0 || k.given.HoldOffOf(name) == 0 {
		return
	}
	h := k.newHold(name, max(own, ofKind), cause)
	if ofKind > 0 {
		all := k.newHold(name, ofKind, cause)
		all.Kind = k.given.Kinds.Of(name)
		h.Kind, k.heldKinds[all.Kind] = all.Kind, all
	}
	k.hold(name, h)
}

// countForKind counts a failure that may be the whole kind's, and returns how many holds
// in a row the kind has earned.
func (k *Keeper) countForKind(name hostlist.Name, requested time.Time, cause *fault.Cause) (holds int) {
	last := k.state.Failures.Kinds[k.given.Kinds.Of(name)]
	failures := k.counted(last.Backoff, requested)
	switch {
	case cause.Kind.Scope() == fault.KindScope, cause.Kind == fault.Credentials:
		holds = failures.Count
	case cause.Kind == fault.Timeout || cause.Kind == fault.Registration:
		if failures.Count >= tooManyInARow {
			holds = failures.Count - 1
		}
	case cause.Kind == fault.Missing || cause.Kind == fault.Abandoned: // else a job would try every node in turn
		if failures.Count >= tooManyInARow && last.Node != name {
			holds = failures.Count - 1
		}
	case cause.Kind == fault.Unknown: // we cannot know every wording, so two nodes in a row will do
		if last.Recent(k.read.Now).Count > 0 && last.Node != name {
			holds = max(failures.Count-1, 1)
		}
	default:
		return 0
	}
	k.state.Failures.Kinds[k.given.Kinds.Of(name)] = KindFailures{failures, name}
	return holds
}

// counted adds a failure. Requests that were in flight together count as one.
func (k *Keeper) counted(failures backoff.Backoff, requested time.Time) backoff.Backoff {
	now := k.read.Now
	failures = failures.Recent(now)
	if cmp.Or(requested, now).After(failures.At) {
		return failures.Fail(now)
	}
	failures.At = now
	return failures
}

// NoteReady forgets the failures that a node has disproved by coming up.
func (k *Keeper) NoteReady(name hostlist.Name) {
	k.forgive(name)
	k.state.Failures.Plans = backoff.Backoff{}
}

func (k *Keeper) forgive(name hostlist.Name) {
	delete(k.state.Failures.Nodes, name)
	delete(k.state.Failures.Kinds, k.given.Kinds.Of(name))
	clear(k.state.Failures.Denied)
}

// FailuresOf returns how often the node has failed since it last came up.
func (k *Keeper) FailuresOf(name hostlist.Name) int { return k.state.Failures.Nodes[name].Count }

// Resting returns the kinds that a warm order leaves alone for now, because those of its nodes keep
// failing, even where no hold says so.
func (k *Keeper) Resting(nodes hostlist.Set) map[hostlist.Kind]bool {
	sums, resting := map[hostlist.Kind]backoff.Backoff{}, map[hostlist.Kind]bool{}
	for name := range nodes {
		own, kind := k.state.Failures.Nodes[name].Recent(k.read.Now), k.given.Kinds.Of(name)
		sums[kind] = backoff.Backoff{Count: sums[kind].Count + own.Count, At: clock.Later(own.At, sums[kind].At)}
	}
	for kind, sum := range sums {
		sum.Count-- // one failure can be bad luck
		resting[kind] = sum.Count > 0 && !k.read.Due(sum.Next(k.firstRest(), MaxHold))
	}
	return resting
}

// CountDeclined counts it as a failure that Slurm will not power warm nodes up, as at max_powered_nodes.
// So their order shows as unmet, and Slurm is asked ever less often.
func (s *State) CountDeclined(nodes hostlist.Set, now time.Time) {
	for name := range nodes {
		s.Failures.Nodes[name] = s.Failures.Nodes[name].Recent(now).Fail(now)
	}
}

// TryReset reports whether a node may be powered down again to clear a mark, and counts that. If it has not
// helped, the next try waits.
func (k *Keeper) TryReset(name hostlist.Name) bool {
	if k.read.Now.Sub(k.state.Failures.Resets[name]) < MaxHold {
		return false
	}
	k.state.Failures.Resets[name] = k.read.Now
	return true
}
