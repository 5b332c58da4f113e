package slurm

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// recordParts are lists of squeue's fields.
var recordParts = []string{
	"RestartCnt:|,EligibleTime:|,StartTime:|,EndTime:|," + jobFields,
	"UserName:", "Reservation:", needsFields, "admin_comment:",
}

// JobRecords returns every job that Slurm remembers, those that have ended too.
func (c *Client) JobRecords(ctx context.Context) ([]cluster.JobRecord, error) {
	// A job's GRES and its comment can hold any text, even line breaks. So a part ends with what no user can foresee.
	end := "#" + rand.Text()[:8]
	out, err := c.run(ctx, "squeue", "--noheader", "--all", "--local", "--states=all",
		"--Format="+strings.Join(recordParts, end+",")+end)
	if err != nil {
		return nil, err
	}
	parts := strings.Split(out, end)
	if rest := strings.TrimSpace(parts[len(parts)-1]); rest != "" || len(parts)%len(recordParts) != 1 {
		return nil, unreadableJob(out)
	}
	records := make([]cluster.JobRecord, 0, len(parts)/len(recordParts))
	for one := range slices.Chunk(parts[:len(parts)-1], len(recordParts)) {
		r, err := parseJobRecord(one)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

func parseJobRecord(parts []string) (cluster.JobRecord, error) {
	f := split(strings.TrimSpace(parts[0]), 5)
	job, err := parseJob(f[4])
	comment, _ := splitComment(parts[4])
	r := cluster.JobRecord{
		Job: job, Restarts: number(f[0]), Eligible: parseTime(f[1]), Start: parseTime(f[2]), End: parseTime(f[3]),
		User: text.Line(parts[1]), Reservations: items(text.Printable(parts[2])), Comment: text.Line(comment),
	}
	if !r.Started() {
		r.Needs = parseNeeds(parts[3], r.NodeCount)
	}
	return r, err
}

// split cuts a line at its bars into exactly that many fields, of which the last has the rest of the line.
func split(line string, count int) []string {
	fields := make([]string, count)
	for i := range count - 1 {
		fields[i], line, _ = strings.Cut(line, "|")
	}
	fields[count-1] = line
	return fields
}
