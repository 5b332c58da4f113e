package tfe

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const maxChanges = 100_000

// A planLog gathers the changes in a plan's log, which is JSON lines or coloured text.
type planLog struct {
	clean      func(string) string
	changes    []terraform.Change
	summarized bool // it has the line that ends a plan, so its form is one that we know
	failed     bool
	tooLong    bool
}

// A logEvent is a line of a JSON log.
type logEvent struct {
	Type   string       `json:"type"`
	Level  string       `json:"@level"`
	Change eventSubject `json:"change"`
	Hook   eventSubject `json:"hook"`
	Note   struct {
		Severity string `json:"severity"`
	} `json:"diagnostic"`
}

type eventSubject struct {
	Action   string `json:"action"`
	Resource struct {
		Address string `json:"addr"`
	} `json:"resource"`
}

func parseEvent(line string) (event logEvent, ok bool) {
	ok = strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &event) == nil
	return event, ok
}

func (l *planLog) add(line string) {
	switch event, ok := parseEvent(line); {
	case !ok:
		l.addText(text.StripEscapes(line))
	case event.Level == "error" || event.Note.Severity == "error":
		l.failed = true
	case event.Type == "change_summary":
		l.summarized = true
	case event.Type == "planned_change" && event.Change.Action != "noop":
		l.record(event.Change.Resource.Address, event.Change.Action)
	}
}

// addressInText matches an address, whose keys can hold spaces and quotes.
const addressInText = `(?:[^\s"]|"(?:[^"\\]|\\.)*")+`

var (
	// changeHeading is indented less than any line of a resource's attributes, which
	// can hold a script with comments.
	changeHeading = regexp.MustCompile(`^ {1,2}# ([^\s(.]+\.` + addressInText + `)(?: \(deposed object \w+\))? (.+)$`)
	planSummary   = regexp.MustCompile(`^(Plan: .*\d+ to destroy|No changes\.|You can apply this plan to save these new output values)`)
	errorHeading  = regexp.MustCompile(`^(│ )?Error: `)
)

// headings gives the action for the words of a heading, by Terraform and by OpenTofu.
var headings = map[string]terraform.Action{
	"will be created":                                         terraform.Create,
	"will be read during apply":                               terraform.Read,
	"will be updated in-place":                                terraform.Update,
	"must be replaced":                                        terraform.Replace,
	"is tainted, so must be replaced":                         terraform.Replace,
	"is tainted, so it must be replaced":                      terraform.Replace,
	"will be replaced, as requested":                          terraform.Replace,
	"will be replaced due to changes in replace_triggered_by": terraform.Replace,
	"will be destroyed":                                       terraform.Delete,
	"will be imported":                                        terraform.Import,
	"will no longer be managed by Terraform, but will not be destroyed": terraform.Remove,
	"will be removed from Terraform state, but will not be destroyed":   terraform.Remove,
	"will be removed from the OpenTofu state but will not be destroyed": terraform.Remove,
}

func (l *planLog) addText(line string) {
	l.failed = l.failed || errorHeading.MatchString(line)
	l.summarized = l.summarized || planSummary.MatchString(line)
	m := changeHeading.FindStringSubmatch(line)
	if m == nil {
		return
	}
	address, words := m[1], strings.TrimSpace(m[2])
	if action, known := headings[words]; known {
		l.record(address, string(action))
	} else if to, moved := strings.CutPrefix(words, "has moved to "); moved {
		l.record(to, string(terraform.Move))
	} else if words != "has changed" && words != "has been deleted" { // drift, which the plan does not cause
		l.record(address, "text: "+words)
	}
}

func (l *planLog) record(address, action string) {
	if l.tooLong = len(l.changes) == maxChanges; !l.tooLong {
		l.changes = append(l.changes, terraform.Change{Address: terraform.Address(l.clean(address)), Action: terraform.Action(l.clean(action))})
	}
}

// plan returns what the log says, given how the reading of it ended.
func (l *planLog) plan(ended bool, err error) terraform.Plan {
	problem := func(words string) *fault.Cause {
		return fault.New(fault.Outage, "the plan's log %s", words).WithNext(unreadableHint)
	}
	plan := terraform.Plan{Changes: l.changes}
	switch {
	case err != nil:
		plan.Problem = fault.Of(err)
	case l.failed:
		plan.Problem = problem("contains an error")
	case !ended || l.tooLong:
		plan.Problem = problem("is empty, cut short or too large")
	case !l.summarized:
		plan.Problem = problem("has no summary, or is in a form that slurm-tfe does not know")
	default:
		plan.Whole = true
	}
	return plan
}
