package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A moment is one line of a timeline.
type moment struct {
	at   time.Time
	what string
}

// timeline returns what the jobs, Slurm and the workspace did, in seconds from the first submission.
func (l *waitLab) timeline() string {
	if len(l.submitted) == 0 {
		return ""
	}
	moments := l.slurmMoments()
	for job, at := range l.submitted {
		name := fmt.Sprint("job ", job+1)
		moments = append(moments, moment{at, name + " submitted"}, moment{l.started(job), name + " started"})
	}
	for i, r := range l.Workspace.Runs() {
		name := fmt.Sprint("run ", i+1)
		moments = append(moments,
			moment{r.Created, name + " queued: " + r.Message}, moment{r.Planned, name + " planned"},
			moment{r.Confirmed, name + " confirmed"}, moment{r.Ended, name + " " + r.Status})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, m := range moments {
		if !m.at.IsZero() {
			fmt.Fprintf(&text, "%7.1f  %s\n", m.at.Sub(l.submitted[0]).Seconds(), m.what)
		}
	}
	return text.String()
}

// slurmEvents holds the lines of slurmctld's log that a timeline shows, and its words for them.
// It has none for an allocation by the backfill scheduler.
var slurmEvents = []struct {
	line *regexp.Regexp
	what string
}{
	{regexp.MustCompile(`(?:Allocate|allocate_resources) (JobId=\S+) NodeList=(\w\S*)`), "$1 allocated $2"},
	{regexp.MustCompile(`Issued slurmctld power action __(\w+)prog__ on nodes (\S+)`), "$1 hook for $2"},
	{regexp.MustCompile(`Node (\S+) now responding`), "$1 registered"},
	{regexp.MustCompile(`[Rr]equeue job (JobId=\S+)`), "$1 requeued"},
}

func (l *waitLab) slurmMoments() (moments []moment) {
	for line := range strings.Lines(l.ReadFile("log/slurmctld.log")) {
		stamp, message, _ := strings.Cut(line, " ")
		at, _ := time.ParseInLocation("[2006-01-02T15:04:05.000]", stamp, time.Local)
		for _, event := range slurmEvents {
			if found := event.line.FindString(message); found != "" {
				moments = append(moments, moment{at, event.line.ReplaceAllString(found, event.what)})
			}
		}
	}
	return moments
}

// keep writes the timeline, slurm.conf and the lab's logs into a folder, in place of those of an earlier run.
func (l *waitLab) keep(dir, timeline string) error {
	err := os.MkdirAll(dir, 0o755)
	write := func(name, content string) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, filepath.Base(name)), []byte(content), 0o644))
	}
	write("timeline.txt", timeline)
	for _, name := range []string{"etc/slurm.conf", "log/slurmctld.log", "log/slurm_resume.log"} {
		write(name, l.ReadFile(name))
	}
	return err
}
