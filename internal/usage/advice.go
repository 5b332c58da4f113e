package usage

import (
	"cmp"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// An idle gap lasts from the time that a node falls idle until its kind next needs a
// node, whether or not Slurm has suspended it meanwhile. A SuspendTime pays for a gap
// up to its own length, and turns a longer gap into a cold start.
//
// Gaps belong to the kind, as a job takes any node of it that is up: with another
// SuspendTime it would have had another node. The newest gap is the first to end.

// choices are the values of SuspendTime that are tried. They are part of format 1.
var choices = [...]seconds{120, 300, 600, 900, 1800, 3600, longestChoice}

const (
	longestChoice seconds = 7200
	// fewestGaps is enough to say something of the next ones.
	fewestGaps = 20
)

// Advice is what another SuspendTime would have added. A saving is negative.
type Advice struct {
	SuspendTime float64  `json:"suspend_time_seconds"`
	Hours       float64  `json:"extra_hours"`
	ColdStarts  int      `json:"extra_cold_starts"`
	Cost        *float64 `json:"extra_cost,omitempty"`
}

// whatIf sums up how each choice differs from the SuspendTime that was in force.
type whatIf struct {
	Gaps       int                   `json:"gaps"`
	Idle       [len(choices)]seconds `json:"idle"`
	ColdStarts [len(choices)]int     `json:"cold_starts"`
}

func (w *whatIf) add(more whatIf) {
	w.Gaps += more.Gaps
	for i := range choices {
		w.Idle[i] += more.Idle[i]
		w.ColdStarts[i] += more.ColdStarts[i]
	}
}

func (w *whatIf) addGap(length, suspendTime seconds) {
	w.Gaps++
	for i, choice := range choices {
		w.Idle[i] += min(length, choice) - min(length, suspendTime)
		switch {
		case choice < length && length <= suspendTime:
			w.ColdStarts[i]++
		case suspendTime < length && length <= choice:
			w.ColdStarts[i]--
		}
	}
}

// A move is a node being needed, or being free again.
type move struct {
	at          seconds
	freed       bool
	suspendTime seconds
}

// moves leaves out the time of a warm or kept VM, which no SuspendTime would change.
func (v *life) moves(now seconds) (all []move) {
	needed := false
	for s, p := range v.stretches(now) {
		was := needed
		needed = p.Doing == booting || p.Doing == busy
		switch {
		case p.Held || v.SuspendTime == 0 || needed == was:
		case p.Doing == booting && v.Wait > 0:
			all = append(all, move{at: v.ready(now) - v.Wait})
		default:
			all = append(all, move{s.from, !needed, v.SuspendTime})
		}
	}
	return all
}

// addGaps counts the idle gaps that began in a stretch, and have ended or are longer than every choice.
func (l *Ledger) addGaps(kinds map[hostlist.Kind]*totals, s stretch, now seconds) {
	moves := map[hostlist.Kind][]move{}
	for _, v := range l.Lives {
		moves[v.Kind] = append(moves[v.Kind], v.moves(now)...)
	}
	for kind, t := range kinds {
		slices.SortStableFunc(moves[kind], func(a, b move) int { return cmp.Compare(a.at, b.at) })
		var free []move
		for _, m := range moves[kind] {
			if m.freed {
				free = append(free, m)
			} else if last := len(free) - 1; last >= 0 {
				if s.has(free[last].at) {
					t.WhatIf.addGap(m.at-free[last].at, free[last].suspendTime)
				}
				free = free[:last]
			}
		}
		for _, m := range free {
			if s.has(m.at) && now-m.at > max(m.suspendTime, longestChoice) {
				t.WhatIf.addGap(now-m.at, m.suspendTime)
			}
		}
	}
}

// advice is empty unless it can be trusted. Jobs that are shorter than a boot pile up on new nodes, which
// another SuspendTime would not have built, so their gaps say little.
func (t *totals) advice() []Advice {
	all, starts := []Advice{}, t.coldStarts()
	if t.WhatIf.Gaps < fewestGaps || starts == 0 || t.Time[busy] < seconds(t.WhatIf.Gaps)*t.medianWait() {
		return all
	}
	// A VM is also billed while it boots, and while it is destroyed.
	perStart := (t.Time[booting] + t.Teardown).hours() / float64(starts)
	for i, choice := range choices {
		a := Advice{SuspendTime: float64(choice), ColdStarts: max(t.WhatIf.ColdStarts[i], -starts)}
		a.Hours = round(t.WhatIf.Idle[i].hours() + float64(a.ColdStarts)*perStart)
		if priced := t.total() - t.unpriced; priced > 0 {
			a.Cost = new(round(a.Hours * t.cost / priced.hours()))
		}
		all = append(all, a)
	}
	return all
}
