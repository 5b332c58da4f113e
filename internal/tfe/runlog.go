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
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

const (
	maxLog     = 256 << 20 // read as a stream, never held
	maxLogLine = 4 << 20
	maxErrors  = 10_000
)

var errNoLog = fault.New(fault.Outage, "the run's log is missing, cut short or too large")

// Report reads the log of a finished run. Behind the proxy it returns ErrHidden.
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
		if err != nil || ours.Status == terraform.Errored && len(log.errors) == 0 {
			return terraform.Report{}, errNoLog
		}
		return log.report(ours.Addresses.Instance, c.clean), nil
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
		if phase := doc.Data.Attributes; phase.Status == "finished" || phase.Status == "errored" {
			return phase.Link, nil
		}
	}
	return "", errNoLog
}

// A runLog is what matters in a log, which is JSON lines or coloured text.
type runLog struct {
	created, destroyed []string // addresses
	errors             []logError
	inText             bool // the lines belong to the last error
}

type logError struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	Address  string `json:"address"`
}

func readLog(r io.Reader) (runLog, error) {
	const start, end = "\x02", "\x03"
	var log runLog
	scanner := bufio.NewScanner(io.LimitReader(r, maxLog))
	scanner.Buffer(nil, maxLogLine)
	for scanner.Scan() && len(log.errors) < maxErrors {
		line, ended := strings.CutSuffix(strings.TrimPrefix(scanner.Text(), start), end)
		if !log.addJSON(line) {
			log.addText(text.StripEscapes(line))
		}
		if ended {
			return log, nil
		}
	}
	return log, errors.Join(scanner.Err(), errNoLog)
}

func (l *runLog) addJSON(line string) bool {
	var entry struct {
		Type string `json:"type"`
		Hook struct {
			Action   string `json:"action"`
			Resource struct {
				Address string `json:"addr"`
			} `json:"resource"`
		} `json:"hook"`
		Diagnostic logError `json:"diagnostic"`
	}
	if !strings.HasPrefix(line, "{") || json.Unmarshal([]byte(line), &entry) != nil || entry.Type == "" {
		return false
	}
	switch address := entry.Hook.Resource.Address; {
	case entry.Type == "apply_complete" && entry.Hook.Action == "delete":
		l.destroyed = append(l.destroyed, address)
	case entry.Type == "apply_complete" && (entry.Hook.Action == "create" || entry.Hook.Action == "replace"):
		l.created = append(l.created, address)
	case entry.Type == "diagnostic" && entry.Diagnostic.Severity == "error":
		l.errors = append(l.errors, entry.Diagnostic)
	}
	return true
}

var (
	completed = regexp.MustCompile(`^(\S+): (Creation|Destruction) complete`)
	withLine  = regexp.MustCompile(`^with (\S+),$`)
	// sourceLine matches the lines with which Terraform quotes the code at fault.
	sourceLine = regexp.MustCompile(`^(on \S+ line \d+|\d+:|├|│)`)
)

func (l *runLog) addText(line string) {
	line = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), "│"))
	if m := completed.FindStringSubmatch(line); m != nil {
		if m[2] == "Creation" {
			l.created = append(l.created, m[1])
		} else {
			l.destroyed = append(l.destroyed, m[1])
		}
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

func (l runLog) report(instance terraform.Address, clean func(string) string) terraform.Report {
	template, _ := parseAddress(string(instance)) // a bad one matches nothing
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
	report := terraform.Report{Created: nodes(l.created), Destroyed: nodes(l.destroyed), Failed: map[hostlist.Name]*fault.Cause{}}
	for _, e := range l.errors {
		cause := classify(e.message())
		cause.Text = clean(cause.Text)
		a, err := parseAddress(e.Address)
		if name, ok := template.match(a); ok {
			report.Failed[name] = cmp.Or(report.Failed[name], cause)
		} else if err == nil && a.isProvisioner() {
			report.Provisioner = cmp.Or(report.Provisioner, cause)
		} else {
			report.Other = cmp.Or(report.Other, cause)
		}
	}
	return report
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
