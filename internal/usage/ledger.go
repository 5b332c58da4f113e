// Package usage keeps the life of each pool VM, and sums those up: what they cost, for whom, and what
// another SuspendTime would have done. Only store.go and zone.go do I/O.
package usage

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Ledger is all that is remembered. Its exported fields are the stored format.
type Ledger struct {
	Began    seconds `json:"began,omitempty"`
	Trimmed  seconds `json:"trimmed,omitempty"` // the lives that ended earlier have been deleted
	LastLook seconds `json:"last_look,omitempty"`
	Compared seconds `json:"compared,omitempty"` // the last look that had the resource list

	// These are the last of the journal's events and changes that have been counted.
	LastEvent  time.Time `json:"last_event,omitzero"`
	LastChange time.Time `json:"last_change,omitzero"`

	Lives    []*life   `json:"lives,omitempty"`
	Failures []failure `json:"failures,omitempty"`

	prices priceLists
	old    format1
}

// A life is one VM, from the time that it was built.
type life struct {
	Node        hostlist.Name `json:"node"`
	Kind        hostlist.Kind `json:"kind"`
	Phases      []phase       `json:"phases"`                 // at least one, oldest first
	Gone        seconds       `json:"gone,omitempty"`         // zero while it exists
	Wait        seconds       `json:"wait,omitempty"`         // from the request to ready, if it was a cold start
	SuspendTime seconds       `json:"suspend_time,omitempty"` // zero if Slurm never suspends it
}

// A phase lasts until the next one begins.
type phase struct {
	From  seconds  `json:"from"`
	Doing activity `json:"doing,omitempty"`
	hold
}

// A hold is a reason for a VM to exist that is not a job: it is warm, or kept.
type hold struct {
	Held    bool   `json:"held,omitempty"`
	Account string `json:"account,omitempty"` // of the reservation for which it is warm
}

// An activity is what Slurm is doing with a node. The values are stored.
type activity int

const (
	poweredDown activity = iota
	booting
	busy
	idle
	activities
)

func (a activity) valid() bool { return a >= 0 && a < activities }

// A failure is a node that did not come up.
type failure struct {
	Node hostlist.Name `json:"node"`
	Kind hostlist.Kind `json:"kind"`
	At   seconds       `json:"at"`
	// Dropped is set if its request was only given up. That is no fault, but a job may have waited for it in vain.
	Dropped bool `json:"dropped,omitempty"`
}

func (v *life) built() seconds { return v.Phases[0].From }

func (v *life) last() phase { return v.Phases[len(v.Phases)-1] }

// lifetime returns the time in which the VM has existed so far.
func (v *life) lifetime(now seconds) stretch { return stretch{v.built(), cmp.Or(v.Gone, now)} }

// stretches yields each phase, with its time so far.
func (v *life) stretches(now seconds) iter.Seq2[stretch, phase] {
	return func(yield func(stretch, phase) bool) {
		for i, p := range v.Phases {
			s := stretch{p.From, v.lifetime(now).to}
			if i+1 < len(v.Phases) {
				s.to = min(s.to, v.Phases[i+1].From)
			}
			if s.from > s.to || !yield(s, p) {
				return
			}
		}
	}
}

// uptime returns the time in which the VM could run jobs, if it ever could.
func (v *life) uptime(now seconds) (up stretch, joined bool) {
	for s, p := range v.stretches(now) {
		if p.Doing == busy || p.Doing == idle {
			up, joined = stretch{cmp.Or(up.from, s.from), s.to}, true
		}
	}
	return up, joined
}

// ready returns when the VM's slurmd registered, or else when it was built.
func (v *life) ready(now seconds) seconds {
	up, _ := v.uptime(now)
	return cmp.Or(up.from, v.built())
}

// enter begins a phase. It drops those that the clock has been set back behind.
func (v *life) enter(p phase) {
	v.Phases = append(slices.DeleteFunc(v.Phases, func(old phase) bool { return old.From > p.From }), p)
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
