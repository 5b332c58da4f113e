package diagnose

import (
	"context"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// Why is the explanation of some jobs or nodes.
type Why struct {
	Jobs    []JobWhy  `json:"jobs"`
	Nodes   []Finding `json:"nodes"`
	Unknown []Gap     `json:"unknown"`
}

// JobWhy is the explanation of one job.
type JobWhy struct {
	ID       cluster.JobID    `json:"id"`
	State    cluster.JobState `json:"state"`
	Reason   string           `json:"slurm_reason"`
	Findings []Finding        `json:"findings"`
}

// An inquiry is a view, with what else Slurm can tell.
type inquiry struct {
	view
	partitions   map[string]hostlist.Set
	reservations []slurm.Reservation
	timeouts     pool.Fact[map[hostlist.Name]slurm.LogLine]
	searched     hostlist.Set // the nodes that timeouts covers
}

var jobArgument = regexp.MustCompile(`^\d+([_+]\d+)?$`)

// Why explains the subjects, which are job ids and hostlists. With none, it
// explains every stuck job, or else every node that is out of service.
func (c *Cluster) Why(ctx context.Context, subjects []string) (Why, error) {
	q := &inquiry{view: c.look(ctx)}
	if !q.nodes.Known() {
		return Why{}, q.nodes.Err
	}
	jobs, err := c.slurm.Jobs(ctx)
	if err != nil {
		return Why{}, err
	}
	if q.partitions, err = c.slurm.Partitions(ctx); err != nil {
		return Why{}, err
	}
	q.reservations, err = c.slurm.Reservations(ctx)
	why := Why{Jobs: []JobWhy{}, Unknown: gaps(append(q.gaps(), gap("reservations", fault.Of(err)))...)}

	chosen, nodes, err := q.choose(subjects, jobs)
	if err != nil {
		return Why{}, err
	}
	for _, job := range chosen {
		why.Jobs = append(why.Jobs, JobWhy{ID: job.ID, State: job.State, Reason: job.Reason, Findings: q.explainJob(job)})
	}
	why.Nodes = q.explainNodes(nodes, true)
	why.Unknown = gaps(append(why.Unknown, gap("slurmctld_log", q.timeouts.Err))...)
	return why, nil
}

func (q *inquiry) choose(subjects []string, jobs []cluster.Job) (chosen []cluster.Job, nodes hostlist.Set, err error) {
	var lists []string
	for _, subject := range subjects {
		if !jobArgument.MatchString(subject) {
			lists = append(lists, subject)
			continue
		}
		before := len(chosen)
		for _, job := range jobs {
			if isJob(job.ID, subject) {
				chosen = append(chosen, job)
			}
		}
		if len(chosen) == before {
			return nil, nil, fault.New(fault.Usage, "Slurm has no job %s; it may have ended", subject).WithNext("squeue lists the jobs")
		}
	}
	if nodes, err = hostlist.Expand(lists...); err != nil {
		return nil, nil, err
	}
	if err := slurm.CheckKnown(nodes, q.nodes.Value, q.cfg.Slurm); err != nil {
		return nil, nil, err
	}
	if len(subjects) > 0 {
		return chosen, nodes, nil
	}
	for _, job := range jobs {
		if job.State == cluster.Configuring || waitsForNodes(job) {
			chosen = append(chosen, job)
		}
	}
	if len(chosen) == 0 {
		nodes = pool.Stranded(q.state(), q.nodes.Value)
	}
	return chosen, nodes, nil
}

// isJob reports whether the id is the one that a person typed, or its array.
func isJob(id cluster.JobID, typed string) bool {
	array, _, _ := strings.Cut(typed, "_")
	return string(id) == typed || strings.HasPrefix(string(id), typed+"_") || strings.HasPrefix(string(id), typed+"+") ||
		strings.HasPrefix(string(id), array+"_[")
}

func waitsForNodes(job cluster.Job) bool {
	return job.State == cluster.Pending &&
		(strings.HasPrefix(job.Reason, "ReqNodeNotAvail") || strings.HasPrefix(job.Reason, "Nodes required for job"))
}

// explainJob goes by the states of the nodes that the job could use. Slurm's own
// reason can name the wrong cause, or outlive it.
func (q *inquiry) explainJob(job cluster.Job) []Finding {
	if job.Started() {
		return []Finding{finding("running", OK, "it has started, on %s", job.Nodes)}
	}
	if job.State == cluster.Configuring {
		if found := q.explainNodes(job.Nodes, false); len(found) > 0 {
			return found
		}
		return []Finding{finding("starting", OK, "its nodes are ready; Slurm starts it within 30 s")}
	}

	candidates := job.Required
	if len(candidates) == 0 {
		for _, partition := range job.Partitions {
			candidates = candidates.Union(q.partitions[partition])
		}
	}
	// A node that boots for another job is not what this one waits for.
	candidates = candidates.Filter(func(name hostlist.Name) bool {
		n := q.nodes.Value[name]
		return !n.Is(cluster.Allocated) || n.ClosedBy() != cluster.Nobody || n.Is(cluster.Reserved)
	})
	found := q.explainNodes(candidates, false)
	if waitsForNodes(job) && !strings.Contains(job.Reason, "UnavailableNodes") {
		found = append(q.comingReservations(candidates), found...)
	}
	switch {
	case job.Reason == "BeginTime":
		wait := finding("begin_time", OK, "its start time has not come; a requeued job waits two minutes").
			next("scontrol show job %s has the cause in AdminComment, if a node failed it", job.ID)
		return append([]Finding{wait}, found...)
	case len(found) > 0:
		return found
	case waitsForNodes(job):
		return []Finding{finding("stale_reason", OK, "no node that it can use is out of service; Slurm's reason is old, or they are busy").
			next("wait for the scheduler's next pass")}
	}
	return []Finding{finding("scheduling", OK, "no node is at fault: it waits for the scheduler")}
}

func (q *inquiry) comingReservations(candidates hostlist.Set) []Finding {
	var found []Finding
	for _, r := range q.reservations {
		if nodes := candidates.Filter(r.Nodes.Has); !r.Active && len(nodes) > 0 {
			f := finding("reservation", Warn, "reservation %s starts at %s, before the job's time limit would end", r.Name, Clock(r.Start)).
				next("give the job a shorter --time, or wait until %s", Clock(r.End))
			f.Nodes = nodes
			found = append(found, f)
		}
	}
	return found
}

func (q *inquiry) explainNodes(names hostlist.Set, healthyToo bool) []Finding {
	var found []Finding
	for name := range names {
		if f := q.explainNode(name, names); healthyToo || f.Level != OK {
			found = append(found, f.on(name))
		}
	}
	return merge(found)
}
