package diagnose

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Clock writes a time for a table: with its date only if that is not today's.
func Clock(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(text.DateLayout(t, time.Now()) + " 15:04")
}

// When writes a time for a sentence: "08:59 (in 58 minutes)", "23:10 on Dec 24 (9 hours ago)".
func When(t, now time.Time) string {
	layout := "15:04"
	t = t.In(now.Location())
	if t.Format(time.DateOnly) != now.Format(time.DateOnly) {
		layout = "15:04 on " + text.DateLayout(t, now)
	}
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", t.Format(layout), text.About(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", t.Format(layout), text.About(now.Sub(t)))
}

// counted writes a number with its noun and verb: "1 node is", "2 nodes are".
func counted(n int, noun string) string {
	if n == 1 {
		return text.Count(n, noun) + " is"
	}
	return text.Count(n, noun) + " are"
}

var taskID = regexp.MustCompile(`^\d+_\d+$`)

// JobList writes job ids as Slurm's commands read them: 7,12_[1-4].
func JobList(ids []cluster.JobID) string {
	var parts []string
	tasks := hostlist.Set{}
	for _, id := range ids {
		if taskID.MatchString(string(id)) {
			tasks.Add(hostlist.Name(id))
		} else {
			parts = append(parts, string(id))
		}
	}
	if len(tasks) > 0 {
		parts = append(parts, tasks.String())
	}
	return strings.Join(parts, ",")
}
