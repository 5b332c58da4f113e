package terraform

import (
	"cmp"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// Report is what the log of a finished run says.
type Report struct {
	Created   hostlist.Set
	Destroyed hostlist.Set
	// Failed holds the errors of the nodes' instances, and of the other resources
	// that are keyed by their names. Such a node can be in Created too.
	Failed map[hostlist.Name]*fault.Cause
	// Interrupted holds those of Failed that were still at work when the run was
	// cancelled.
	Interrupted hostlist.Set
	// Vanished holds the nodes whose VMs the plan found deleted outside Terraform.
	// A text log seldom tells of them.
	Vanished hostlist.Set
	// Partial means that the log's end is missing, so a node's absence from a set
	// proves nothing.
	Partial bool
	// Provisioner is the error of a provisioner, and Other the first error that
	// belongs to neither a node nor a provisioner.
	Provisioner, Other *fault.Cause
	// Outside is set if the run failed outside Terraform, where no node can have caused it. Other says how.
	Outside bool
}

// HasErrors reports whether the log tells of anything that went wrong.
func (r Report) HasErrors() bool { return len(r.Failed) > 0 || r.Provisioner != nil || r.Other != nil }

const maxErrors = 10_000

// ReadReport returns what the log of a finished run says. Only the run's own nodes are
// given the errors of their other resources. Clean makes the log's words safe to show.
func ReadReport(log io.Reader, ours Run, clean func(string) string) Report {
	report := Report{
		Created: hostlist.Set{}, Destroyed: hostlist.Set{}, Vanished: hostlist.Set{},
		Failed: map[hostlist.Name]*fault.Cause{}, Interrupted: hostlist.Set{},
	}
	var errs []event
	unfinished := map[Address]event{}
	var hasLastWords bool
	end := scan(log, func(e event) {
		switch e.kind {
		case started, errored:
			e.id = cmp.Or(e.id, unfinished[e.address].id)
			unfinished[e.address] = e
		case completed:
			delete(unfinished, e.address)
		case concluded:
			hasLastWords = ours.Status == Applied
		case summarized:
			hasLastWords = ours.Status == NoChanges
		case diagnosed:
			if len(errs) < maxErrors {
				errs = append(errs, e)
			}
		default:
		}
		if name, ok := ours.Addresses.Instance.node(e.address); ok {
			report.addOutcome(name, e)
		}
	})
	report.Partial = end == brokenOff || end == unmarked && !hasLastWords || len(errs) == maxErrors
	whose := ownership{instance: ours.Addresses.Instance, machines: ours.Nodes()}
	for _, f := range failures(errs, unfinished) {
		cause := classify(f.message, f.step.action == Delete)
		cause.Text, cause.Next = clean(cause.Text), clean(cause.Next)
		switch name, ofNode := whose.likeliest(f.step.address); {
		case f.step.address.resource().isProvisioner():
			report.Provisioner = cmp.Or(report.Provisioner, cause)
		case !ofNode:
			report.Other = cmp.Or(report.Other, cause)
		case report.Failed[name] == nil:
			report.addFailure(name, cause, f.message)
		}
	}
	return report
}

// addOutcome notes what an event says has become of a node's VM.
func (r Report) addOutcome(name hostlist.Name, e event) {
	switch {
	case e.vanished():
		r.Vanished.Add(name)
	case e.kind != completed:
	case e.action == Create, e.action == Replace:
		r.Created.Add(name)
	case e.action == Delete:
		r.Destroyed.Add(name)
	}
}

func (r Report) addFailure(name hostlist.Name, cause *fault.Cause, message string) {
	if cause.Kind == fault.Provisioning { // a script of the node's own tells nothing of the others
		cause.Kind, cause.Next = fault.Unknown, nextUnknown
	}
	r.Failed[name] = cause
	if cause.Kind == fault.Transient && interrupted().MatchString(message) {
		r.Interrupted.Add(name)
	}
}

// A failure is an error, and the step that it ended if that is known.
type failure struct {
	step    event
	message string
}

// failures ties the log's errors to their resources. The error of a delete has no
// address, so it is matched with a step that did not finish.
func failures(errs []event, unfinished map[Address]event) []failure {
	var all []failure
	var loose []string
	open := maps.Clone(unfinished)
	for _, e := range errs {
		if e.address == "" {
			loose = append(loose, e.message())
			continue
		}
		e.action = unfinished[e.address].action
		all = append(all, failure{e, e.message()})
		delete(open, e.address)
	}
	var steps []event
	for _, address := range slices.Sorted(maps.Keys(open)) {
		// Terraform prints its errors last, so by then a delete that has not finished has failed.
		step := open[address]
		failedDelete := step.action == Delete && len(loose) > 0
		if step.kind == errored || failedDelete {
			steps = append(steps, step)
		}
	}
	return append(all, pair(steps, loose)...)
}

// pair gives each failed step the message that names it, or else one that names no
// other. Messages that are left over belong to the run.
func pair(steps []event, messages []string) []failure {
	var all []failure
	var unnamed []event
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
func (e event) isNamedIn(message string) bool {
	has := func(word string) bool {
		_, rest, found := strings.Cut(message, word)
		return word != "" && found && !wordGoesOn.MatchString(rest)
	}
	return has(e.id) || has(e.address.resource().key())
}

var wordGoesOn = regexp.MustCompile(`^[[:alnum:]]`)

// message returns an error's words, without the script that a provisioner ran.
func (e event) message() string {
	if _, output, _ := strings.Cut(e.detail, ". Output: "); strings.TrimSpace(output) != "" {
		return output
	}
	if strings.TrimSpace(e.detail) == "" {
		return e.summary
	}
	return e.summary + ": " + e.detail
}
