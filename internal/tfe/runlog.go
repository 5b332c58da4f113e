package tfe

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	maxLog     = 256 << 20 // read as a stream, never held
	maxLogLine = 4 << 20
	maxErrors  = 10_000
)

var errNoLog = fault.New(fault.Outage, "the run's log is missing, cut short or too large")

// Report reads the log of a finished run. Only the nodes in ours.Build and ours.Destroy
// are given the errors of their other resources. Behind the proxy it returns ErrHidden.
func (c *Client) Report(ctx context.Context, ours terraform.Run) (terraform.Report, error) {
	return optional(c, RunLogs, func() (terraform.Report, error) {
		link, err := c.logLink(ctx, ours.ID)
		if err != nil {
			return terraform.Report{}, err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
		if err != nil || !c.opts.AllowHTTP && !Private(req.URL) {
			return terraform.Report{}, errNoLog
		}
		resp, err := c.plain.Do(req)
		if err != nil {
			return terraform.Report{}, c.explain(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return terraform.Report{}, errNoLog
		}
		log, err := readLog(resp.Body)
		// A log that is cut short is of use only for its errors.
		if (err != nil || ours.Status == terraform.Errored) && len(log.failures()) == 0 {
			return terraform.Report{}, errNoLog
		}
		return log.report(ours, c.clean), nil
	})
}

// logLink returns the secret URL of the apply's log, or of the plan's if the run
// got no further.
func (c *Client) logLink(ctx context.Context, id terraform.RunID) (string, error) {
	type attributes struct {
		Status string `json:"status"`
		Link   string `json:"log-read-url"`
	}
	run, err := c.Run(ctx, id)
	if err != nil {
		return "", err
	}
	for _, path := range []string{"applies/" + url.PathEscape(run.apply), "plans/" + url.PathEscape(run.plan)} {
		if strings.HasSuffix(path, "/") {
			continue
		}
		doc, err := get[resource[attributes]](ctx, c, path)
		if err != nil {
			return "", err
		}
		if phase := doc.Data.Attributes; phase.Link != "" && slices.Contains([]string{"finished", "errored", "canceled"}, phase.Status) {
			return phase.Link, nil
		}
	}
	return "", errNoLog
}

// A runLog is what matters in a log, which is JSON lines or coloured text.
type runLog struct {
	created, destroyed, vanished []string // addresses
	errors                       []logError
	unfinished                   map[string]step // by address
	inText                       bool            // the lines belong to the last error
	whole                        bool
}

// A step is a change to one resource.
type step struct {
	address  string
	id       string // the cloud's, if the resource exists
	isDelete bool
	errored  bool // only a JSON log says so
}

type logError struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	Address  string `json:"address"`
}

// readLog returns as much as it could read, and an error if that is not all.
func readLog(r io.Reader) (runLog, error) {
	const start, end = "\x02", "\x03"
	log := runLog{unfinished: map[string]step{}}
	scanner := bufio.NewScanner(io.LimitReader(r, maxLog))
	scanner.Buffer(nil, maxLogLine)
	for scanner.Scan() && len(log.errors) < maxErrors {
		line, ended := strings.CutSuffix(strings.TrimPrefix(scanner.Text(), start), end)
		if !log.addJSON(line) {
			log.addText(text.StripEscapes(line))
		}
		if log.whole = ended; ended {
			return log, nil
		}
	}
	return log, errors.Join(scanner.Err(), errNoLog)
}

func (l *runLog) addJSON(line string) bool {
	type change struct {
		Action   string `json:"action"`
		ID       string `json:"id_value"`
		Resource struct {
			Address string `json:"addr"`
		} `json:"resource"`
	}
	var entry struct {
		Type       string   `json:"type"`
		Hook       change   `json:"hook"`
		Change     change   `json:"change"`
		Diagnostic logError `json:"diagnostic"`
	}
	if !strings.HasPrefix(line, "{") || json.Unmarshal([]byte(line), &entry) != nil || entry.Type == "" {
		return false
	}
	switch address, action := entry.Hook.Resource.Address, entry.Hook.Action; {
	case entry.Type == "apply_start", entry.Type == "apply_errored":
		l.unfinished[address] = step{address, cmp.Or(entry.Hook.ID, l.unfinished[address].id), action == "delete", entry.Type == "apply_errored"}
	case entry.Type == "apply_complete":
		l.complete(address, action == "create" || action == "replace", action == "delete")
	case entry.Type == "resource_drift" && entry.Change.Action == "delete":
		l.vanished = append(l.vanished, entry.Change.Resource.Address)
	case entry.Type == "diagnostic" && entry.Diagnostic.Severity == "error":
		l.errors = append(l.errors, entry.Diagnostic)
	}
	return true
}

func (l *runLog) complete(address string, created, destroyed bool) {
	delete(l.unfinished, address)
	if created {
		l.created = append(l.created, address)
	} else if destroyed {
		l.destroyed = append(l.destroyed, address)
	}
}

var (
	started   = regexp.MustCompile(`^(\S+): (Creating|Destroying)\.\.\.(?: \[\w+=(.*)\])?$`)
	completed = regexp.MustCompile(`^(\S+): (Creation|Destruction) complete`)
	drifted   = regexp.MustCompile(`^# (\S+) has been deleted$|^(\S+): Drift detected \(delete\)$`)
	withLine  = regexp.MustCompile(`^with (\S+),$`)
	// sourceLine matches the lines with which Terraform quotes the code at fault.
	sourceLine = regexp.MustCompile(`^(on \S+ line \d+|\d+:|├|│)`)
)

func (l *runLog) addText(line string) {
	line = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), "│"))
	if m := completed.FindStringSubmatch(line); m != nil {
		l.complete(m[1], m[2] == "Creation", m[2] == "Destruction")
		return
	}
	if m := started.FindStringSubmatch(line); m != nil {
		l.unfinished[m[1]] = step{address: m[1], id: m[3], isDelete: m[2] == "Destroying"}
		return
	}
	if m := drifted.FindStringSubmatch(line); m != nil {
		l.vanished = append(l.vanished, m[1]+m[2])
		return
	}
	if summary, ok := strings.CutPrefix(line, "Error: "); ok {
		l.errors, l.inText = append(l.errors, logError{Summary: summary}), true
		return
	}
	if l.inText = l.inText && line != "╵" && !strings.HasPrefix(line, "Warning: "); !l.inText {
		return
	}
	last := &l.errors[len(l.errors)-1]
	if m := withLine.FindStringSubmatch(line); m != nil {
		last.Address = m[1]
	} else if !sourceLine.MatchString(line) && len(last.Detail) < 4096 {
		last.Detail += " " + line
	}
}

// message returns the error's words, without the script that a provisioner ran.
func (e logError) message() string {
	if _, output, ok := strings.Cut(e.Detail, ". Output: "); ok && strings.TrimSpace(output) != "" {
		return output
	}
	if strings.TrimSpace(e.Detail) == "" {
		return e.Summary
	}
	return e.Summary + ": " + e.Detail
}
