package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// A harm is what an unexpected change can do. The worst come first.
type harm int

const (
	erasesVolume  harm = iota
	emptiesVolume      // creates again one that has vanished
	destroysMachine
	destroysResource
	createsAgain // one that has vanished
	forgetsResource
	invokesAction
	updatesResource
	harmless
)

// losses says what each harm would do to the things named.
var losses = map[harm]string{
	erasesVolume:     "erase the data on the volume %s",
	emptiesVolume:    "lose the data on the volume %s, by making an empty one",
	destroysMachine:  "destroy the machine %s, with the data on it",
	destroysResource: "destroy %s",
	createsAgain:     "create %s again, and forget the real one",
	forgetsResource:  "make Terraform forget %s, and what it holds",
	invokesAction:    "invoke the action %s, which can change anything",
	updatesResource:  "overwrite the current settings of %s",
	harmless:         "change %s, which was not asked for",
}

// A finding is a change that the run is not for.
type finding struct {
	Change
	harm harm
}

// name is short, so that the loss and its root always fit in a node's reason.
func (f finding) name() string {
	r := f.Address.resource()
	name := r.nearestKey()
	keyNamesIt := f.harm <= destroysMachine
	if name == "" || !keyNamesIt {
		name = r.name + r.index
	}
	if name == "" {
		name = string(f.Address)
	}
	return text.Clip(text.Line(name), 30)
}

// refuse returns the review of a plan with these findings, of which the worst is first.
// Its cause says what would be lost, then the likely root, and last the changes, which
// is where a short message is cut.
func (j judge) refuse(findings []finding, plan Plan) Review {
	var changes []Change
	alike := 0
	for _, f := range findings {
		changes = append(changes, f.Change)
		if f.harm == findings[0].harm {
			alike++
		}
	}
	names := findings[0].name()
	if alike > 1 {
		names += fmt.Sprintf(" and %d more", alike-1)
	}
	loss, summary := fmt.Sprintf(losses[findings[0].harm], names), summarize(changes)
	root, next := likelyRoot(findings, plan)
	if line, ok := j.lineThatAllows(findings); ok {
		next += "; if every plan has this change, and it is harmless, put this line in slurm-tfe.yaml: " + line
	}
	cause := fault.New(fault.UnsafePlan, "the plan would %s, probably because %s: %s", loss, root, summary)
	return Review{Verdict: Unsafe, Unexpected: changes, Summary: summary, refusal: cause.WithNext("%s", next)}
}

// lineThatAllows returns the setting with which the plan would pass, if it only has a few
// updates and actions too many. The line keeps what is allowed already, and allows no loss.
func (j judge) lineThatAllows(findings []finding) (string, bool) {
	const few = 10
	patterns := slices.Clone(j.allow)
	for _, f := range findings {
		address := f.Address
		if j.surelyOf(j.pool, address) { // the next plan has it for other nodes
			address = address.withoutKey()
		}
		switch {
		case anyAllows(patterns, f.Change):
		case len(patterns) == len(j.allow)+few:
			return "", false
		case f.Action == Update:
			patterns = append(patterns, Pattern(updatesOnly+address))
		case f.Action == Invoke && address != "":
			patterns = append(patterns, Pattern(address))
		default:
			return "", false
		}
	}
	var items []string
	for _, p := range patterns {
		items = append(items, "'"+strings.ReplaceAll(string(p), "'", "''")+"'")
	}
	return "allow_changes: [" + strings.Join(items, ", ") + "]", true
}

// manyTypes is more types of resource than vanish when a person deletes one thing, such
// as a volume and its attachment.
const manyTypes = 3

// likelyRoot returns why the plan has these findings, and what to do about that.
func likelyRoot(findings []finding, plan Plan) (root, next string) {
	var vanished []finding
	types := map[string]bool{}
	for _, f := range findings {
		if f.harm == emptiesVolume || f.harm == createsAgain {
			vanished = append(vanished, f)
			types[f.Address.resource().kind] = true
		}
	}
	const checkCredentials = "check that the cloud's credentials in the workspace are for the cluster's project"
	switch draw, drawnAgain := plan.zoneDraw(); {
	case len(types) >= manyTypes:
		return "the cloud's credentials are for another project", "do not apply any run: " + checkCredentials
	case len(vanished) > 0:
		return vanished[0].name() + " has vanished from the cloud",
			"do not apply any run yet: look for it in the cloud's console, and " + checkCredentials +
				"; only if it is gone for good, apply a normal run, which creates a new one"
	case drawnAgain:
		return fmt.Sprintf("the zone was drawn again (%s)", draw),
			fmt.Sprintf("do not apply any run yet: first set %s in main.tf to the zone in use", zoneSettings[draw])
	}
	const commit = "a commit was not applied"
	switch worst := findings[0]; {
	case worst.Action.Destroys(), worst.Action == Remove:
		return commit, "revert the change; only if the loss is intended, " +
			"back up the data, then review and apply a normal run; if it is always expected, add it to allow_changes"
	case worst.Action == Update:
		return commit + ", or it was changed by hand",
			"if it was changed by hand in the cloud, make the same change in the code; " +
				"otherwise review and apply a normal run, or revert the commit"
	}
	return commit, "review and apply a normal run in the workspace, or revert the change"
}

// zoneDraw returns the name of the resource that draws the zone, if the plan replaces it.
func (p Plan) zoneDraw() (name string, replaced bool) {
	for _, c := range p.Changes {
		if name := c.Address.resource().name; c.Action == Replace && zoneSettings[name] != "" {
			return name, true
		}
	}
	return "", false
}
