package terraform

import (
	"regexp"
	"strconv"
	"strings"
)

// A textScanner finds the events in a log of a workspace that has structured run output off.
type textScanner struct {
	visit     func(event)
	failure   *event  // the error whose lines are being read
	subject   Address // of the last line that named a resource
	inWarning bool    // in the box of a warning, whose lines can look like anything
}

// addressInText matches an address, and then what tells a deposed object from the resource.
const addressInText = `([^\s(."]+\.(?:[^\s"]|` + quoted + `)+)(?: \(deposed object \w+\))?`

var (
	// headingLine is indented less than any line of a resource's attributes, which
	// can hold a script with comments.
	headingLine = regexp.MustCompile(`^ {1,2}# ` + addressInText + ` (.+)$`)
	hookLine    = regexp.MustCompile(`^` + addressInText +
		`: (\w+\.\.\.|\w+ complete|Refreshing state|Drift detected \(delete\))(?: \[\w+=(.*)\]$)?`)
	summaryLine = regexp.MustCompile(
		`^(Plan: .*\d+ to destroy|No changes\.|You can apply this plan to save these new output values)`)
	// actionLine follows the change that triggers the action, and is indented less than its attributes.
	actionLine      = regexp.MustCompile(`^ {4}action "([^"]+)" "([^"]+)" \{`)
	invocationCount = regexp.MustCompile(`Actions: (\d+) to invoke`)
	withLine        = regexp.MustCompile(`^with ` + addressInText + `,$`)
	// sourceLine matches the lines with which Terraform quotes the code at fault.
	sourceLine = regexp.MustCompile(`^(on \S+ line \d+|\d+:|├|│)`)
)

// headings gives the action for the words of a heading, by Terraform and by OpenTofu.
var headings = map[string]Action{
	"will be created":                    Create,
	"will be read during apply":          Read,
	"will be updated in-place":           Update,
	"must be replaced":                   Replace,
	"is tainted, so must be replaced":    Replace,
	"is tainted, so it must be replaced": Replace,
	"will be replaced, as requested":     Replace,
	"will be destroyed":                  Delete,
	"will be imported":                   Import,

	"will be replaced due to changes in replace_triggered_by":           Replace,
	"will no longer be managed by Terraform, but will not be destroyed": Remove,
	"will be removed from Terraform state, but will not be destroyed":   Remove,
	"will be removed from the OpenTofu state but will not be destroyed": Remove,
}

// hooks gives the event for the words after a resource's address. Text has no line for
// the end of a refresh, so its start stands in; nor has it one for a step that fails.
var hooks = map[string]event{
	"Refreshing state":        {kind: refreshed},
	"Drift detected (delete)": {kind: drifted, action: Delete},
	"Creating...":             {kind: started, action: Create},
	"Modifying...":            {kind: started, action: Update},
	"Destroying...":           {kind: started, action: Delete},
	"Creation complete":       {kind: completed, action: Create},
	"Modifications complete":  {kind: completed, action: Update},
	"Destruction complete":    {kind: completed, action: Delete},
	"Read complete":           {kind: completed, action: Read},
}

func (s *textScanner) add(line string) {
	words, boxed := strings.CutPrefix(line, "│")
	if boxed {
		words = strings.TrimPrefix(words, " ")
	}
	summary, isError := strings.CutPrefix(words, "Error: ")
	switch {
	case boxed && s.inWarning:
	case isError:
		s.endMessage()
		s.failure = &event{kind: diagnosed, summary: strings.TrimSpace(summary)}
	case strings.HasPrefix(words, "Warning: "):
		s.endMessage()
		s.inWarning = boxed
	case strings.HasPrefix(line, "╵"):
		s.endMessage()
	default:
		if e, ok := s.eventIn(line); ok {
			if e.action != Invoke {
				s.subject = e.address
			}
			s.visit(e)
		} else if s.failure != nil {
			s.addDetail(strings.TrimSpace(words))
		}
	}
}

func (s *textScanner) addDetail(words string) {
	if m := withLine.FindStringSubmatch(words); m != nil {
		s.failure.address = Address(m[1])
	} else if !sourceLine.MatchString(words) && len(s.failure.detail) < maxMessage {
		s.failure.detail += " " + words
	}
}

// endMessage ends the error or the warning that is being read.
func (s *textScanner) endMessage() {
	if s.failure != nil {
		s.visit(*s.failure)
	}
	s.failure, s.inWarning = nil, false
}

// eventIn returns the event that a line tells, outside an error or a warning.
func (s *textScanner) eventIn(line string) (event, bool) {
	if m := actionLine.FindStringSubmatch(line); m != nil { // it is in the module of what triggers it
		action := resource{modules: s.subject.resource().modules, kind: "action." + m[1], part: part{name: m[2]}}
		return event{kind: planned, address: action.address(), action: Invoke}, true
	}
	if m := headingLine.FindStringSubmatch(line); m != nil {
		return heading(Address(m[1]), strings.TrimSpace(m[2])), true
	}
	if m := hookLine.FindStringSubmatch(line); m != nil {
		e, known := hooks[m[2]]
		e.address, e.id = Address(m[1]), m[3]
		return e, known
	}
	if strings.HasPrefix(line, "Apply complete!") {
		return event{kind: concluded}, true
	}
	summary := event{kind: summarized}
	if m := invocationCount.FindStringSubmatch(line); m != nil {
		summary.invocations, _ = strconv.Atoi(m[1]) // too many digits give the largest number
	}
	return summary, summaryLine.MatchString(line)
}

func heading(address Address, words string) event {
	if action, known := headings[words]; known {
		return event{kind: planned, address: address, action: action}
	}
	if to, moved := strings.CutPrefix(words, "has moved to "); moved {
		return event{kind: planned, address: Address(to), action: Move}
	}
	switch words {
	case "has changed":
		return event{kind: drifted, address: address, action: Update}
	case "has been deleted":
		return event{kind: drifted, address: address, action: Delete}
	}
	return event{kind: planned, address: address, action: Action("text: " + words)}
}
