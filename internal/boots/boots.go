// Package boots learns how long each kind of node takes to come up, when a VM is late, and whether it then works.
package boots

import (
	"maps"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/backoff"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/table"
)

// Timeout is the setting boot_timeout: auto, or a length of time.
type Timeout string

// Auto goes by the kind's last boots.
const Auto Timeout = "auto"

const (
	bootsNeeded, bootsKept = 3, 9
	margin                 = 3 // times the median
	leastAutoLimit         = 10 * time.Minute
)

// State is what is remembered of the boots.
type State struct {
	Boots       map[hostlist.Kind]Boots         `json:"boots,omitempty"`
	TimeToReady map[hostlist.Kind]time.Duration `json:"time_to_ready,omitempty"`
	Readied     map[hostlist.Name]time.Time     `json:"readied,omitempty"` // when nodes lately came up
	Trials      map[hostlist.Name]time.Time     `json:"trials,omitempty"`  // when each VM that is on trial registered
}

// Boots is what is known of one kind's boots.
type Boots struct {
	Took []time.Duration `json:"took,omitempty"` // the last few, oldest first
	Late backoff.Backoff `json:"late,omitzero"`  // each miss in a row doubles the limit
	Wave time.Duration   `json:"wave,omitempty"` // what the last run took for each ten VMs
}

// BuildTimes is when the run that built a VM started and ended.
type BuildTimes struct {
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"built,omitzero"`
	VMs     int       `json:"built_with,omitempty"` // how many it was to build
}

// Clone returns a copy that can change without changing s.
func (s State) Clone() State {
	s.Boots, s.TimeToReady, s.Readied = table.Clone(s.Boots), table.Clone(s.TimeToReady), table.Clone(s.Readied)
	s.Trials = table.Clone(s.Trials)
	return s
}

// firstLimit returns the limit before any miss.
func (b Boots) firstLimit(setting Timeout) time.Duration {
	if setting != Auto || len(b.Took) < bootsNeeded {
		fixed, _ := time.ParseDuration(string(setting)) // zero for auto
		return fixed
	}
	median := slices.Sorted(slices.Values(b.Took))[len(b.Took)/2]
	return max(margin*median, leastAutoLimit).Round(time.Second)
}

// BootLimit returns how long the next VM of the kind may take to register, or zero if ResumeTimeout comes first.
func (s State) BootLimit(kind hostlist.Kind, setting Timeout, resumeTimeout time.Duration) time.Duration {
	boots := s.Boots[kind]
	limit := backoff.Backoff{Count: boots.Late.Count + 1}.Wait(boots.firstLimit(setting), resumeTimeout)
	if limit >= resumeTimeout {
		return 0
	}
	return limit
}

// Given is what a Keeper goes by.
type Given struct {
	Now           time.Time
	Kinds         cluster.Kinds
	Timeout       func(hostlist.Name) Timeout
	ResumeTimeout time.Duration
	SlurmdTimeout time.Duration
}

// A Keeper keeps the state through one decision.
type Keeper struct {
	given Given
	state *State
	late  map[hostlist.Kind]backoff.Backoff // kinds that miss boot_timeout in this turn
}

// NewKeeper returns a keeper that changes the state.
func NewKeeper(state *State, given Given) *Keeper {
	return &Keeper{given: given, state: state, late: map[hostlist.Kind]backoff.Backoff{}}
}

// Limit returns how long the node's VM may take to register. Zero leaves that to ResumeTimeout.
func (k *Keeper) Limit(name hostlist.Name) time.Duration {
	return k.state.BootLimit(k.given.Kinds.Of(name), k.given.Timeout(name), k.given.ResumeTimeout)
}

// CountLate gives the kind's next VM longer to register. VMs that were booting together count as one miss.
func (k *Keeper) CountLate(name hostlist.Name, bootStart time.Time) {
	kind := k.given.Kinds.Of(name)
	late := k.state.Boots[kind].Late
	if bootStart.After(late.At) {
		late = late.Fail(k.given.Now)
	}
	k.late[kind] = late
}

// NoteReady records that the node has registered. Built is zero if no run of ours built it.
func (k *Keeper) NoteReady(name hostlist.Name, requested time.Time, built BuildTimes) {
	now, kind := k.given.Now, k.given.Kinds.Of(name)
	k.state.Readied[name] = now
	if built.Started.IsZero() {
		return
	}
	k.state.Trials[name] = now
	k.noteTimeToReady(kind, now.Sub(requested))
	boots, took := k.state.Boots[kind], now.Sub(built.Ended)
	boots.Wave = (built.Ended.Sub(built.Started) / time.Duration(waves(built.VMs))).Round(time.Millisecond)
	last := boots.Took[max(len(boots.Took)-bootsKept+1, 0):]
	boots.Took = append(slices.Clone(last), took.Round(time.Millisecond))
	// A raised limit stays for as long as boots need it.
	if limit := boots.firstLimit(k.given.Timeout(name)); limit == 0 || took < limit {
		boots.Late = backoff.Backoff{}
	}
	k.state.Boots[kind] = boots
}

// Finish comes after all the nodes, so that VMs that are late together all meet the same limit.
func (k *Keeper) Finish() {
	for kind, late := range k.late {
		boots := k.state.Boots[kind]
		boots.Late = late
		k.state.Boots[kind] = boots
	}
	maps.DeleteFunc(k.state.Readied, func(_ hostlist.Name, at time.Time) bool {
		return k.given.Now.Sub(at) > k.given.ResumeTimeout
	})
}
