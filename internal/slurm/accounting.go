package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// accountingTimeout is long, as a year of jobs can keep the database busy for minutes.
const accountingTimeout = 10 * time.Minute

// Allocation is one run of a job. A job that was requeued or resized has several, and so
// have an array and a heterogeneous job.
type Allocation struct {
	Start, End    time.Time    // Start is before the nodes have booted; End is zero while it runs
	Nodes         hostlist.Set // shared with other allocations
	Weight        float64      // of what it has on each node: its CPUs, or what TRESBillingWeights makes of them
	User, Account string
	Finished      bool // it ran to its own end, and was not cancelled or requeued
	Runaway       bool // it has no end, though slurmctld does not run it

	submission submission
}

// A submission is a job's id and the time of its submission. Slurm uses an id again, but not both.
type submission struct{ id, at string }

// Allocations returns what the accounting has of all users' jobs between two times, and some more.
func (c *Client) Allocations(ctx context.Context, from, to time.Time) ([]Allocation, error) {
	// Slurmctld is asked first, so that a job that ends meanwhile is no runaway.
	asked := time.Now()
	queue, silence := c.run(ctx, "squeue",
		"--noheader", "--all", "--local", "--states=all", "--Format=JobID:|,SubmitTime:|,State:|,EndTime:")
	// Times are given from now, as sacct would read any other in the caller's time zone.
	ago := func(t time.Time) string { return fmt.Sprintf("now-%dminutes", max(time.Since(t)/time.Minute, 0)) }
	const margin = 2 * time.Minute
	out, err := c.sacct(ctx,
		"--noheader", "--parsable2", "--local", "--allusers", "--allocations", "--duplicates", "--noconvert",
		"--starttime="+ago(from.Add(-margin)), "--endtime="+ago(to.Add(margin)),
		"--format=JobIDRaw,Submit,State,Start,End,NodeList,AllocTRES,User,Account")
	if err != nil {
		return nil, err
	}
	all, err := parseAllocations(out)
	ends := parseEnds(queue)
	for i, a := range all {
		if !a.End.IsZero() || a.Start.Unix() >= asked.Unix() {
			continue
		}
		if silence != nil {
			return nil, silence
		}
		end, known := ends[a.submission]
		all[i].End, all[i].Runaway = end, !known
	}
	return all, err
}

// parseEnds returns when each job that slurmctld has started has ended. That is zero if it has not.
func parseEnds(out string) map[submission]time.Time {
	ends := map[submission]time.Time{}
	for line := range strings.Lines(out) {
		f := split(strings.TrimSpace(line), 4)
		switch job := (cluster.Job{State: cluster.JobState(f[2])}); {
		case job.Ended(): // slurmdbd may be behind
			ends[submission{f[0], f[1]}] = parseTime(f[3])
		case job.State != cluster.Pending:
			ends[submission{f[0], f[1]}] = time.Time{}
		}
	}
	return ends
}

func (c *Client) sacct(ctx context.Context, args ...string) (string, error) {
	out, err := c.runWithin(ctx, accountingTimeout, "sacct", args...)
	switch {
	case err == nil:
		return out, nil
	case errors.Is(err, ErrSilent):
		return "", fault.New(fault.Slurm, "slurmdbd does not answer").WithNext("systemctl status slurmdbd")
	case strings.Contains(err.Error(), "accounting storage is disabled"):
		return "", fault.New(fault.Slurm, "Slurm's accounting is off, so nothing says whose jobs ran").
			WithNext("run slurmdbd, and set AccountingStorageType=accounting_storage/slurmdbd in slurm.conf; " +
				"jobs are recorded from then on (https://slurm.schedmd.com/accounting.html)")
	}
	return "", err
}

var ownEnds = []string{"COMPLETED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY"}

func parseAllocations(out string) ([]Allocation, error) {
	var all []Allocation
	lists := map[string]hostlist.Set{}
	for line := range strings.Lines(out) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), "|", 9)
		if len(f) < 9 {
			// Skipping a line would move its cost to others.
			return nil, fault.New(fault.Slurm, "cannot read sacct's line %q", text.Clip(line, 80))
		}
		start, list, resources := parseTime(f[3]), f[5], f[6]
		if start.IsZero() || list == "None assigned" {
			continue // it has not run
		}
		if lists[list] == nil {
			lists[list] = names(list)
		}
		// sacct does not say how a job was spread over its nodes.
		size := cmp.Or(countOf("billing", resources), countOf("cpu", resources), 1)
		all = append(all, Allocation{
			Start: start, End: parseTime(f[4]), Nodes: lists[list], Weight: size / float64(max(len(lists[list]), 1)),
			User: text.Line(f[7]), Account: text.Line(f[8]),
			Finished: slices.Contains(ownEnds, f[2]), submission: submission{f[0], f[1]},
		})
	}
	return all, nil
}

// countOf reads a number from a list such as billing=4,cpu=4,node=1.
func countOf(resource, list string) float64 {
	count, _ := strconv.ParseUint(tresOf(resource, list), 10, 64)
	return float64(count)
}
