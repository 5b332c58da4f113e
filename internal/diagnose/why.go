package diagnose

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// Why is the explanation of some jobs or nodes.
type Why struct {
	Jobs    []JobWhy   `json:"jobs"`   // those that were named
	Groups  []JobGroup `json:"groups"` // all jobs, with those that share their causes together
	Nodes   []Finding  `json:"nodes"`
	Unknown []Gap      `json:"unknown"`
	// Problems holds those of status that bear on the question, and that no finding tells.
	Problems []Problem `json:"problems"`
}

// JobWhy is the explanation of one job.
type JobWhy struct {
	ID cluster.JobID `json:"id"`
	Explanation
}

// JobGroup is the explanation of jobs that differ only in their nodes.
type JobGroup struct {
	IDs []cluster.JobID `json:"ids"`
	Own bool            `json:"own,omitempty"` // no job was named, and these are the caller's
	Explanation
}

// Explanation is where a job stands, why, and when it will start.
type Explanation struct {
	State    cluster.JobState `json:"state"`
	Reason   string           `json:"slurm_reason"`
	Findings []Finding        `json:"findings"`
	Start    Start            `json:"expected_start,omitzero"`
}

// An inquiry is a view, with what else Slurm can tell.
type inquiry struct {
	view
	problems      []health.Problem
	aboutAll      bool // no job or node was named
	resumeProgram string
	offers        cluster.Offers
	nodesHidden   bool         // by PrivateData, from this user
	silent        hostlist.Set // nodes of running jobs whose slurmd did not accept our connection
	findTimeouts  func(hostlist.Set) (map[hostlist.Name]slurm.LogLine, error)

	// What explaining finds out, and has a use for again.
	unserved      hostlist.Set // nodes that only the workspace can tell about
	timeouts      snapshot.Fact[map[hostlist.Name]slurm.LogLine]
	searched      hostlist.Set // the nodes that timeouts covers
	times         map[hostlist.Kind]KindTimes
	candidates    map[cluster.Fit]candidates
	networkIsDown bool
}

// Why explains the subjects, which are job ids and hostlists. With none, it explains
// every job that waits, the caller's first, and every node that is out of service.
func (c *Cluster) Why(ctx context.Context, caller string, subjects []string) (Why, error) {
	q, jobs, nodes, err := c.inquire(ctx, subjects)
	if err != nil {
		return Why{}, err
	}
	why := q.explain(caller, jobs, nodes)
	if len(q.unserved) == 0 {
		return why, nil
	}
	unserved := q.unserved
	q, jobs, nodes, err = c.inquireAgain(ctx, subjects)
	if err != nil {
		return Why{}, err
	}
	c.askAbout(ctx, unserved.Without(q.state().Busy()), &q.view)
	return q.explain(caller, jobs, nodes), nil
}

func (q *inquiry) explain(caller string, jobs []cluster.JobRecord, nodes hostlist.Set) Why {
	q.unserved, q.candidates = hostlist.Set{}, map[cluster.Fit]candidates{}
	q.networkIsDown = pool.NetworkIsDown(q.nodes.Value, q.now)
	why := Why{Jobs: []JobWhy{}}
	late, named := q.lateJobs(), nodes
	var own, others []JobWhy
	for _, job := range jobs {
		e := q.explainJob(job)
		if p := late[job.ID.Whole()]; p != nil && !job.Started() {
			e.Findings = append(slices.Clip(e.Findings), q.waitedTooLong(*p, e.Findings))
		}
		if q.aboutAll && job.User == caller {
			own = append(own, JobWhy{job.ID, e})
		} else {
			others = append(others, JobWhy{job.ID, e})
		}
		if !q.aboutAll {
			e.Findings = filled(e.Findings, job.ID)
			why.Jobs = append(why.Jobs, JobWhy{job.ID, e})
		}
	}
	why.Groups = groupJobs(own)
	for i := range why.Groups {
		why.Groups[i].Own = true
	}
	why.Groups = append(why.Groups, groupJobs(others)...)
	for _, g := range why.Groups {
		for _, f := range g.Findings {
			if f.Level != OK {
				nodes = nodes.Without(f.Nodes) // they have been explained
			}
		}
	}
	why.Nodes = filled(q.explainNodes(nodes))
	why.Problems = q.untoldProblems(why, jobs, named)
	why.Unknown = gaps(append(q.gaps(), q.gap("reservations", q.reservations.Err),
		q.gap("slurmctld_log", q.timeouts.Err))...)
	return why
}

// causes returns a text that is the same for jobs that differ only in their nodes and times.
func (e Explanation) causes() string {
	var key strings.Builder
	fmt.Fprintln(&key, e.State, e.Reason)
	if e.Start.At.IsZero() {
		fmt.Fprintln(&key, e.Start.Text)
	}
	for _, f := range e.Findings {
		fmt.Fprintln(&key, f.Code, f.Text, f.Next)
	}
	return key.String()
}

// A setID is the same only for one and the same set. Thousands of jobs can wait for the same thousands
// of nodes. Their findings then share one set, which their group takes in only once.
type setID uintptr

func idOf(nodes hostlist.Set) setID { return setID(reflect.ValueOf(nodes).Pointer()) }

func groupJobs(jobs []JobWhy) []JobGroup {
	groups, index := []JobGroup{}, map[string]int{}
	type share struct {
		group, finding int
		nodes          setID
	}
	absorbed := map[share]bool{}
	var staggered []bool
	for _, job := range jobs {
		key := job.causes()
		i, seen := index[key]
		if !seen {
			first := JobGroup{Explanation: job.Explanation}
			first.Findings = nil
			for _, f := range job.Findings {
				first.Findings = append(first.Findings, f.clone())
			}
			i, index[key], groups, staggered = len(groups), len(groups), append(groups, first), append(staggered, false)
		}
		g := &groups[i]
		g.IDs, staggered[i] = append(g.IDs, job.ID), staggered[i] || job.Start.Text != g.Start.Text
		for j, f := range job.Findings {
			if part := (share{i, j, idOf(f.Nodes)}); absorbed[part] {
				f.Nodes = nil
			} else {
				absorbed[part] = true
			}
			g.Findings[j].absorb(f)
		}
		if job.Start.At.Before(g.Start.At) {
			g.Start = job.Start
		}
	}
	for i, g := range groups {
		groups[i].Findings = filled(g.Findings, g.IDs...)
		if staggered[i] {
			groups[i].Start.Text = "for the first of them, " + g.Start.Text
		}
	}
	return groups
}

var jobArgument = regexp.MustCompile(`^\d+([_+]\d+|_\[[\d,:%-]+\])?$`)

// choose returns the jobs and the nodes that the subjects name.
func (v view) choose(
	subjects []string, jobs []cluster.JobRecord,
) (chosen []cluster.JobRecord, nodes hostlist.Set, err error) {
	if len(subjects) == 0 {
		chosen = slices.DeleteFunc(slices.Clone(jobs), func(job cluster.JobRecord) bool {
			return job.Ended() || job.Started() && !job.Nodes.Any(v.notResponding)
		})
		return chosen, pool.Stranded(v.state(), v.nodes.Value), nil
	}
	var lists []string
	for _, subject := range subjects {
		if !jobArgument.MatchString(subject) {
			lists = append(lists, subject)
			continue
		}
		named := jobsNamed(subject, jobs)
		if len(named) == 0 {
			return nil, nil, fault.New(fault.Usage, "Slurm has no job %s; it forgets a job a few minutes after its end",
				subject).
				WithNext("run squeue to list the jobs, or sacct -j %s for one that has ended", subject)
		}
		chosen = append(chosen, named...)
	}
	nodes, err = hostlist.Expand(lists...)
	return chosen, nodes, err
}

// jobsNamed returns the job that a person typed, or all the parts of its array.
func jobsNamed(typed string, jobs []cluster.JobRecord) []cluster.JobRecord {
	matching := func(match func(id string, job cluster.JobRecord) bool) []cluster.JobRecord {
		return slices.DeleteFunc(slices.Clone(jobs), func(job cluster.JobRecord) bool {
			return !match(string(job.ID), job)
		})
	}
	whole, _, _ := strings.Cut(typed, "_[")
	named := matching(func(id string, job cluster.JobRecord) bool {
		isPart := strings.HasPrefix(id, whole+"_") || strings.HasPrefix(id, whole+"+")
		return id == whole || string(job.Number) == whole || isPart
	})
	// Tasks that have yet to start share a line.
	if array, _, isTask := strings.Cut(typed, "_"); isTask && len(named) == 0 {
		return matching(func(id string, _ cluster.JobRecord) bool { return strings.HasPrefix(id, array+"_[") })
	}
	return named
}

func (q *inquiry) explainNodes(names hostlist.Set) []Finding {
	var found []Finding
	for name := range names {
		found = append(found, q.forReader(q.explainNode(name, q.nodes.Value[name], names)).on(name))
	}
	return merge(found)
}

// obstaclesOn tells what keeps a job off nodes that it may use. A reservation that has them lets it in.
func (q *inquiry) obstaclesOn(names hostlist.Set) []Finding {
	var found []Finding
	for name := range names {
		n := q.nodes.Value[name]
		n.Flags &^= cluster.Reserved
		if f := q.explainNode(name, n, names); f.Level != OK {
			found = append(found, q.forReader(f).on(name))
		}
	}
	return merge(found)
}

// forReader tells an ordinary user that a next step is not theirs to take.
func (v view) forReader(f Finding) Finding {
	needsAdmin := f.Level == Fail && f.Next != "" && f.Code != "reservation"
	if v.ordinaryUser && needsAdmin {
		f.Next = "ask an administrator to help: " + f.Next
	}
	return f
}
