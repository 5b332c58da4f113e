package tfe

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// A failure is an error, and the step that it ended if that is known.
type failure struct {
	step
	message string
}

// failures ties the log's errors to their resources. The error of a delete has no
// address, so it is matched with a step that did not finish.
func (l runLog) failures() []failure {
	var all []failure
	var loose []string
	open := maps.Clone(l.unfinished)
	for _, e := range l.errors {
		if e.Address == "" {
			loose = append(loose, e.message())
			continue
		}
		all = append(all, failure{step{address: e.Address, isDelete: l.unfinished[e.Address].isDelete}, e.message()})
		delete(open, e.Address)
	}
	var steps []step
	for _, address := range slices.Sorted(maps.Keys(open)) {
		// Terraform prints its errors last, so by then a delete that has not finished has failed.
		if s := open[address]; s.errored || s.isDelete && len(loose) > 0 {
			steps = append(steps, s)
		}
	}
	return append(all, pair(steps, loose)...)
}

// pair gives each failed step the message that names it, or else one that names no
// other. Messages that are left over belong to the run.
func pair(steps []step, messages []string) []failure {
	var all []failure
	var unnamed []step
	for _, s := range steps {
		if i := slices.IndexFunc(messages, s.isNamedIn); i >= 0 {
			all, messages = append(all, failure{s, messages[i]}), slices.Delete(messages, i, i+1)
		} else {
			unnamed = append(unnamed, s)
		}
	}
	message := "Terraform failed on it, and the log does not say why"
	for _, s := range unnamed {
		if len(messages) > 0 { // else it shares the last, as equal errors can be printed once
			i := max(0, slices.IndexFunc(messages, deleting().MatchString))
			message = messages[i]
			messages = slices.Delete(messages, i, i+1)
		}
		all = append(all, failure{s, message})
	}
	for _, message := range messages {
		all = append(all, failure{message: message})
	}
	return all
}

// isNamedIn reports whether the message has the resource's id or key, and not just a
// longer one that starts with it.
func (s step) isNamedIn(message string) bool {
	has := func(word string) bool {
		_, rest, found := strings.Cut(message+" ", word)
		return word != "" && found && rest != "" && !unicode.IsDigit(rune(rest[0])) && !unicode.IsLetter(rune(rest[0]))
	}
	if has(s.id) {
		return true
	}
	a, err := parseAddress(s.address)
	return err == nil && !a.last().index && has(a.last().key)
}

func (l runLog) report(ours terraform.Run, clean func(string) string) terraform.Report {
	template, _ := parseAddress(string(ours.Addresses.Instance)) // a bad one matches nothing
	nodes := func(addresses []string) hostlist.Set {
		set := hostlist.Set{}
		for _, s := range addresses {
			a, _ := parseAddress(s)
			if name, ok := template.match(a); ok {
				set.Add(name)
			}
		}
		return set
	}
	report := terraform.Report{
		Created: nodes(l.created), Destroyed: nodes(l.destroyed), Vanished: nodes(l.vanished),
		Failed: map[hostlist.Name]*fault.Cause{}, Interrupted: hostlist.Set{}, Partial: !l.whole,
	}
	targeted := ours.Nodes()
	for _, f := range l.failures() {
		cause := classify(f.message, f.isDelete)
		cause.Text, cause.Next = clean(cause.Text), clean(cause.Next)
		a, err := parseAddress(f.address)
		name, ofNode := template.match(a)
		switch {
		case !ofNode && err == nil && a.isProvisioner():
			report.Provisioner = cmp.Or(report.Provisioner, cause)
			continue
		case !ofNode:
			name, ofNode = a.owner(targeted)
		}
		if !ofNode {
			report.Other = cmp.Or(report.Other, cause)
			continue
		}
		if cause.Kind == fault.Provisioning { // a script of the node's own tells nothing of the others
			cause.Kind, cause.Next = fault.Unknown, nextUnknown
		}
		if report.Failed[name] == nil {
			report.Failed[name] = cause
			if cause.Kind == fault.Transient && interrupted().MatchString(f.message) {
				report.Interrupted.Add(name)
			}
		}
	}
	return report
}

// owner returns the one of the nodes by whose name the resource or its module is keyed.
func (a address) owner(nodes hostlist.Set) (hostlist.Name, bool) {
	for _, s := range slices.Backward(a) {
		if name, ok := terraform.Owner(s.key, nodes); ok {
			return name, true
		}
	}
	return "", false
}
