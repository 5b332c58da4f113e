package slurm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

func TestOnlyOurOwnPartOfACommentIsTakenForOurs(t *testing.T) {
	for comment, want := range map[string][2]string{
		"(null)":                              {"", ""},
		"ask why slurm-tfe: it is slow":       {"", "ask why slurm-tfe: it is slow"},
		`slurm-tfe: an "earlier" one; see x`:  {`slurm-tfe: an "earlier" one; see x`, ""},
		"slurm-tfe: a; b;; grant=1":           {"slurm-tfe: a; b", " grant=1"},
		"grant=1 slurm-tfe: a;;":              {"slurm-tfe: a", "grant=1 "},
		`grant=1;"slurm-tfe: a; b" billed;;x`: {"slurm-tfe: a; b", "grant=1 billed;;x"},
		`"slurm-tfe: a;;grant "1"`:            {"slurm-tfe: a", `grant "1"`},
	} {
		if ours, theirs := splitComment(comment); [2]string{ours, theirs} != want {
			t.Errorf("%q is split into %q and %q", comment, ours, theirs)
		}
	}
}

// jobsWithComments returns a pending job for each comment.
func (c bareCluster) jobsWithComments(comments []string) (jobs []cluster.Job) {
	id, err := c.Submit(c.t.Context(), "true", "--hold", fmt.Sprint("--array=1-", len(comments)))
	c.check(err)
	for i, comment := range comments {
		job := cluster.Job{ID: cluster.JobID(fmt.Sprint(id, "_", i+1))}
		c.check(c.client.updateJobs(c.t.Context(), []cluster.Job{job}, "admincomment="+comment))
		jobs = append(jobs, job)
	}
	return jobs
}

func saying(message string, jobs ...cluster.Job) map[cluster.JobID]string {
	all := map[cluster.JobID]string{}
	for _, job := range jobs {
		all[job.ID] = message
	}
	return all
}

func (c bareCluster) comment(job cluster.Job) string {
	out, err := c.client.run(c.t.Context(), "squeue", "-h", "-r", "--jobs="+string(job.ID), "-O", "admin_comment:")
	c.check(err)
	return strings.TrimSuffix(out, "\n")
}

func TestWhatOthersWroteInACommentStaysAsItIs(t *testing.T) {
	c := startBare(t)
	comments := []string{
		"grant=2231", `{"pi":"A B"}`, "it's", `5" disk`, " two  spaces ", `x" priority=0 y='`,
		"tab\there é|\\ $(id) !!",
		"two\nupdate jobid=1 name=lines\n", strings.Repeat("long", 200),
	}
	jobs := c.jobsWithComments(comments)
	const message = "slurm-tfe: the cloud's quota is used up"
	for _, m := range []string{"slurm-tfe: an older message", message} {
		c.check(c.client.TellJobs(t.Context(), saying(m, jobs...)))
	}
	for i, job := range jobs {
		if got, want := c.comment(job), comments[i]+`;"`+message+`"`; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	records, err := c.client.JobRecords(t.Context())
	if err != nil || len(records) == 0 {
		t.Fatal(records, err)
	}
	for _, r := range records {
		if r.Comment != message {
			t.Errorf("our message to %s is read as %q", r.ID, r.Comment)
		}
	}
	c.check(c.client.TellJobs(t.Context(), saying("", jobs...)))
	for i, job := range jobs {
		if got := c.comment(job); got != comments[i] {
			t.Errorf("without our part, %q has become %q", comments[i], got)
		}
	}
}

func TestJobsThatEachHaveTheirOwnCommentAreToldWithAFewCommands(t *testing.T) {
	c := startBare(t)
	var comments []string
	for i := range 2 * maxOwnCommands {
		comments = append(comments, fmt.Sprint("grant=", i), fmt.Sprint("grant ", i, " of al"))
	}
	jobs, spy := c.jobsWithComments(comments), t.TempDir()
	for _, command := range []string{"squeue", "scontrol"} {
		path, err := lab.Find(command)
		c.check(err)
		script := fmt.Sprintf("#!/bin/sh\necho >>%s/calls\nexec %s \"$@\"\n", spy, path)
		c.check(os.WriteFile(filepath.Join(spy, command), []byte(script), 0o755))
	}
	c.check(NewClient(c.client.conf, spy).TellJobs(t.Context(), saying("slurm-tfe: no room", jobs...)))
	if calls, _ := os.ReadFile(filepath.Join(spy, "calls")); len(calls) != 2+maxOwnCommands {
		t.Errorf("%d commands", len(calls))
	}
	for i, job := range jobs {
		if ours, theirs := splitComment(c.comment(job)); ours != "slurm-tfe: no room" || theirs != comments[i] {
			t.Errorf("%q has become %q", comments[i], c.comment(job))
		}
	}
	if err := c.client.TellJobs(t.Context(), saying("", jobs...)); !errors.Is(err, errOddComments) {
		t.Errorf("with too many to restore at once, it returns %v", err)
	}
	if all, _ := c.client.run(t.Context(), "squeue", "-r", "-O", "admin_comment:"); strings.Contains(all, "no room") {
		t.Errorf("our words are still there:\n%s", all)
	}
	c.check(c.client.TellJobs(t.Context(), saying("", jobs...)))
	for i, job := range jobs {
		if got := c.comment(job); got != comments[i] {
			t.Errorf("without our part, %q has become %q", comments[i], got)
		}
	}
}

func TestThePendingTasksOfAnArrayAreToldTogetherAndStayOneJob(t *testing.T) {
	c := startBare(t)
	_, err := c.Submit(t.Context(), "true", "--hold", "--array=1-999:2%5")
	c.check(err)
	for _, message := range []string{"slurm-tfe: no room", ""} {
		before, err := c.client.JobRecords(t.Context())
		c.check(err)
		c.check(c.client.TellJobs(t.Context(), saying(message, before[0].Job)))
		after, err := c.client.JobRecords(t.Context())
		shown, _ := c.Slurm(t.Context(), "scontrol", "--oneliner", "show", "job")
		if jobs := strings.Count(shown, "JobName="); err != nil || after[0].Comment != message || jobs != 1 {
			t.Errorf("told %q, it has %q, as %d jobs: %v", message, after[0].Comment, jobs, err)
		}
	}
}

func TestEachComponentOfAHeterogeneousJobKeepsItsOwnComment(t *testing.T) {
	c := startBare(t)
	id, err := c.Submit(t.Context(), "true", "--hold", "-n1", ":", "-n1", ":", "-n1")
	c.check(err)
	comments := []string{"grant=1", "grant=2", "grant=1"}
	component := func(i int) cluster.Job { return cluster.Job{ID: cluster.JobID(fmt.Sprint(id, "+", i))} }
	for i, comment := range comments {
		c.check(c.client.updateJobs(t.Context(), []cluster.Job{component(i)}, "admincomment="+comment))
	}
	c.check(c.client.TellJobs(t.Context(), saying("slurm-tfe: no room", cluster.Job{ID: cluster.JobID(id)})))
	for i, comment := range comments {
		shown, err := c.Slurm(t.Context(), "scontrol", "show", "job", string(component(i).ID))
		if !strings.Contains(shown, "AdminComment="+comment+`;"slurm-tfe: no room"`) {
			t.Errorf("component %d shows %s, %v", i, shown, err)
		}
	}
}
