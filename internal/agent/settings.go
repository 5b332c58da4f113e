package agent

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// settings are the follower's. They belong to the cluster, so it reads them from
// the files. A command that had other settings, from its flags, its environment or a
// file that only root can read, hands them over. They serve its own nodes, until the
// work on those ends.
type settings struct {
	sources config.Sources
	files   *config.Config
	usable  bool // the files are enough to scale with
	callers []Handoff
	unsaved []journal.Request

	questions []Handoff // those with a Question that has no answer yet, oldest first
}

// reload reads the files again. Usable settings are kept while they have a mistake.
func (s *settings) reload() {
	cfg, err := config.Load(s.sources)
	old := cmp.Or(s.files, cfg)
	if usable := err == nil && cfg.Require() == nil; usable || !s.usable {
		s.files, s.usable = cfg, usable
	}
	for i, h := range s.callers {
		s.callers[i].Config = h.Config.Follow(old, s.files)
	}
}

func (s *settings) receive(h Handoff) {
	if h.Unsaved != nil {
		s.unsaved = append(s.unsaved, *h.Unsaved)
	}
	if h.Question != nil {
		s.questions = append(s.questions, h)
	}
	if h.Config == nil {
		return
	}
	// Wrappers give every hook the same settings.
	alike := func(old Handoff) bool { return reflect.DeepEqual(old.Config.Settings, h.Config.Settings) }
	if i := slices.IndexFunc(s.callers, alike); i >= 0 {
		h.Nodes = h.Nodes.Union(s.callers[i].Nodes)
		s.callers = slices.Delete(s.callers, i, i+1)
	}
	s.callers = slices.Insert(s.callers, 0, Handoff{Config: h.Config, Nodes: h.Nodes})
}

// awaitsSettings reports whether the request's command has written it, and is about to hand its settings over.
func (s *settings) awaitsSettings(r journal.Request) bool {
	isForIt := func(h Handoff) bool { return len(r.Nodes.Without(h.Nodes)) == 0 }
	return r.OwnSettings && time.Since(r.At) < handoverTimeout && !slices.ContainsFunc(s.callers, isForIt)
}

// handoffs returns what commands have handed over and no file holds, in the order in which to receive it again.
func (s *settings) handoffs() []Handoff {
	handoffs := slices.Clone(s.callers)
	slices.Reverse(handoffs)
	for _, r := range s.unsaved {
		handoffs = append(handoffs, Handoff{Unsaved: &r})
	}
	return append(handoffs, s.questions...)
}

// forget ends the callers' settings for nodes whose work has ended. Where the files
// are not enough, the last caller's stay, as there are no others.
func (s *settings) forget(ended hostlist.Set) {
	var callers []Handoff
	for i, h := range s.callers {
		h.Nodes = h.Nodes.Without(ended)
		if len(h.Nodes) > 0 || i == 0 && !s.usable {
			callers = append(callers, h)
		}
	}
	s.callers = callers
}

// dropToken forgets the callers whose own token has been rejected, so that it stops nobody's
// work for good. The files' settings take over.
func (s *settings) dropToken(rejected config.Secret) {
	if s.usable && s.files.Token != rejected {
		s.callers = slices.DeleteFunc(s.callers, func(h Handoff) bool { return h.Config.Token == rejected })
	}
}

// choose returns the settings for a turn among those that fit, or nil. A caller's
// are taken whole only when all the work is its own, or there are no others.
func (s *settings) choose(busy hostlist.Set, fits func(journal.Workspace) bool) *config.Config {
	var whole, rest []*config.Config
	for _, h := range s.callers {
		rest = append(rest, h.Config)
		if len(busy.Without(h.Nodes)) == 0 {
			whole = append(whole, h.Config)
		}
	}
	if s.usable {
		whole = append(whole, s.files)
	}
	for _, cfg := range append(whole, rest...) {
		if fits(cfg.Place()) {
			return cfg
		}
	}
	return nil
}

// ownPolicies returns the policy of each node whose command had settings of its own.
func (s *settings) ownPolicies() map[hostlist.Name]*pool.Policy {
	own := map[hostlist.Name]*pool.Policy{}
	for _, h := range slices.Backward(s.callers) {
		policy := h.Config.Policy()
		for name := range h.Nodes {
			own[name] = &policy
		}
	}
	return own
}
