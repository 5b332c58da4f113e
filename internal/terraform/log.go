package terraform

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	maxLog     = 256 << 20 // read as a stream, never held
	maxLogLine = 4 << 20
)

// An event is one thing that a log tells, whether in JSON or in text.
type event struct {
	kind    eventKind
	address Address
	action  Action
	id      string // the cloud's, if the resource exists
	// invocations is how many actions a plan's summary counts.
	invocations int
	// summary and detail are the words of an error.
	summary, detail string
}

// An eventKind is the type of a line in a JSON log. Readers ignore those that they do not know.
type eventKind string

const (
	refreshed  eventKind = "refresh_complete"
	drifted    eventKind = "resource_drift"
	planned    eventKind = "planned_change"
	invoked    eventKind = "planned_action_invocation" // readers get it as a planned change
	summarized eventKind = "change_summary"
	started    eventKind = "apply_start"
	completed  eventKind = "apply_complete"
	errored    eventKind = "apply_errored"
	diagnosed  eventKind = "diagnostic"    // only errors: warnings give no event
	concluded  eventKind = "apply_summary" // our own word, for the change_summary that ends a good apply
)

// vanished reports whether Terraform found that the resource no longer exists.
func (e event) vanished() bool { return e.kind == drifted && e.action == Delete }

// An ending is how the reading of a log stopped.
type ending int

const (
	brokenOff ending = iota // by an error, or at a limit
	unmarked                // at the end of what the service gave, which may not be all
	marked                  // at the ETX with which the service usually closes a log
)

// scan visits the events of a log.
func scan(log io.Reader, visit func(event)) ending {
	limited := &io.LimitedReader{R: log, N: maxLog}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxLogLine)
	lines.Split(wholeLines)
	inText, closed := textScanner{visit: visit}, false
	for lines.Scan() {
		line := strings.TrimPrefix(strings.TrimSuffix(lines.Text(), "\r"), "\x02")
		line, closed = strings.CutSuffix(line, "\x03")
		if !scanJSON(line, visit) {
			inText.add(text.StripEscapes(line))
		}
	}
	inText.endMessage()
	switch {
	case lines.Err() != nil || limited.N == 0:
		return brokenOff
	case closed:
		return marked
	}
	return unmarked
}

// wholeLines drops half a line, which could say something that the whole does not.
func wholeLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i], nil
	}
	if atEOF && (bytes.HasSuffix(data, []byte("\x03")) || json.Valid(data)) {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// scanJSON reports whether the line is one of a JSON log.
func scanJSON(line string, visit func(event)) bool {
	type subject struct {
		Action   Action `json:"action"`
		ID       string `json:"id_value"`
		Resource struct {
			Address Address `json:"addr"`
		} `json:"resource"`
	}
	var entry struct {
		Type    eventKind `json:"type"`
		Hook    subject   `json:"hook"`
		Change  subject   `json:"change"`
		Changes struct {
			Operation   string `json:"operation"`
			Invocations int    `json:"action_invocation"`
		} `json:"changes"`
		Invocation struct {
			Action struct {
				Address Address `json:"addr"`
			} `json:"action_addr"`
		} `json:"invocation"`
		Diagnostic struct {
			Severity string  `json:"severity"`
			Summary  string  `json:"summary"`
			Detail   string  `json:"detail"`
			Address  Address `json:"address"`
		} `json:"diagnostic"`
	}
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Type == "" {
		return false
	}
	switch d := entry.Diagnostic; entry.Type {
	case diagnosed:
		if d.Severity == "error" {
			visit(event{kind: diagnosed, address: d.Address, summary: d.Summary, detail: d.Detail})
		}
	case summarized:
		if entry.Changes.Operation == "apply" {
			entry.Type = concluded
		}
		visit(event{kind: entry.Type, invocations: entry.Changes.Invocations})
	case invoked:
		visit(event{kind: planned, address: entry.Invocation.Action.Address, action: Invoke})
	case planned, drifted:
		visit(event{kind: entry.Type, address: entry.Change.Resource.Address, action: entry.Change.Action})
	default:
		hook := entry.Hook
		visit(event{kind: entry.Type, address: hook.Resource.Address, action: hook.Action, id: hook.ID})
	}
	return true
}
