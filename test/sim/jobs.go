package sim

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

const requeueWait = 121 * time.Second

// Job is a job inside Slurm.
type Job struct {
	cluster.Job
	Comments      []string // all that it has had, in order
	Requeues      int
	Heterogeneous bool // each of its nodes is a component

	size      int
	among     []hostlist.Name
	notBefore time.Time
	start     time.Time // its allocation, and then its first instruction
	once      bool      // it wants no other node when it loses one
}

// Submit queues a job for some of the nodes. It is requeued when it loses one.
func (s *Slurm) Submit(size int, among ...hostlist.Name) *Job {
	s.w.follower.serial++
	job := &Job{size: size, among: among, Job: cluster.Job{
		ID: cluster.JobID(fmt.Sprint(s.w.follower.serial)), State: cluster.Pending, NodeCount: size,
		Submitted: s.w.clock(), Partitions: []string{"all"}, Reason: "Resources",
	}}
	job.Number = job.ID
	s.Queue = append(s.Queue, job)
	s.place(job)
	return job
}

// Land gives the nodes a job now, if they can take one.
func (s *Slurm) Land(names ...hostlist.Name) *Job {
	job := s.Submit(len(names), names...)
	job.once = true
	if job.State == cluster.Pending {
		s.End(job)
	}
	return job
}

func (s *Slurm) schedule() {
	for _, job := range s.Queue {
		if job.State == cluster.Pending && !s.w.Now.Before(job.notBefore) {
			s.place(job)
		}
	}
}

func (s *Slurm) place(job *Job) {
	const closed = cluster.Drain | cluster.Down | cluster.PoweringDown | cluster.PowerDownAsked | cluster.Rebooting
	free := slices.DeleteFunc(slices.Clone(job.among), func(name hostlist.Name) bool {
		n := s.nodes[name]
		return n.Job != nil || n.Is(closed) || n.On() && !n.Registered()
	})
	if len(free) < job.size {
		return
	}
	job.State, job.Nodes, job.start = cluster.Configuring, hostlist.Of(free[:job.size]...), s.w.clock()
	for name := range job.Nodes {
		n := s.nodes[name]
		n.Job = job
		if n.admin != nil && !n.admin.restorable {
			n.admin = nil // no follower ran in time to restore it
		}
		n.set(cluster.Allocated)
	}
	s.start(job)
}

// start starts a job whose nodes are all up.
func (s *Slurm) start(job *Job) {
	notUp := func(name hostlist.Name) bool { return !s.nodes[name].On() }
	if job != nil && !s.StartsNoJobs && job.State == cluster.Configuring && len(job.Nodes.Filter(notUp)) == 0 {
		job.State, job.start = cluster.Running, s.w.clock()
	}
}

// Suspend leaves the nodes of a running job looking idle.
func (s *Slurm) Suspend(job *Job) {
	if job != nil && job.Started() {
		job.State = "SUSPENDED"
		for name := range job.Nodes {
			s.nodes[name].clear(cluster.Allocated)
		}
	}
}

// End ends a job, if there is one.
func (s *Slurm) End(job *Job) {
	if job != nil {
		s.free(job)
		job.State = "COMPLETED"
		s.Queue = slices.DeleteFunc(s.Queue, func(j *Job) bool { return j == job })
	}
}

func (s *Slurm) requeue(job *Job) {
	anyway := job != nil && s.RequeuesAll && !job.Interactive && !job.Started()
	if job == nil || job.once || job.NoRequeue && !anyway {
		s.End(job)
		if job != nil && !job.NoRequeue {
			s.elsewhere = append(s.elsewhere, job)
		}
		return
	}
	s.free(job)
	job.State, job.notBefore = cluster.Pending, s.w.Now.Add(requeueWait)
	job.Requeues, job.Submitted = job.Requeues+1, s.w.clock()
}

func (s *Slurm) free(job *Job) {
	for name := range job.Nodes {
		s.nodes[name].Job, s.nodes[name].idleSince = nil, s.w.Now
		s.nodes[name].clear(cluster.Allocated | cluster.Completing)
	}
	job.Nodes = nil
}

// Jobs implements agent.Slurm.
func (s *Slurm) Jobs(context.Context) (jobs []cluster.Job, err error) {
	s.w.called(Call{Name: "Jobs"})
	if s.Silent || s.SqueueSilent {
		return nil, slurm.ErrSilent
	}
	for _, job := range s.Queue {
		jobs = append(jobs, s.components(job)...)
	}
	return jobs, nil
}

// components returns a job as squeue shows it. A component runs as soon as its own node is up.
func (s *Slurm) components(job *Job) (parts []cluster.Job) {
	if !job.Heterogeneous {
		return []cluster.Job{job.Job}
	}
	for i := range job.size {
		part := job.Job
		part.ID, part.NodeCount = cluster.JobID(fmt.Sprint(job.ID, "+", i)), 1
		if job.State != cluster.Pending {
			name := job.Nodes.Sorted()[i]
			part.Nodes = hostlist.Of(name)
			if job.State == cluster.Configuring && s.nodes[name].Registered() {
				part.State = cluster.Running
			}
		}
		parts = append(parts, part)
	}
	return parts
}

// cloudsWords matches the errors of the simulated cloud and service.
var cloudsWords = regexp.MustCompile(
	`an error of kind|no SSH|no address|no quota|no reply|: bad code: bad|\b(401|503)\b`)

// showToAll checks a node's reason or a job's comment, which every user can read.
func (s *Slurm) showToAll(words string) {
	if cloudsWords.MatchString(words) {
		s.w.violate("every user can read the cloud's words: %s", words)
	}
}

// ReleaseJobs implements agent.Slurm.
func (s *Slurm) ReleaseJobs(_ context.Context, jobs []cluster.Job) error {
	s.w.called(Call{Name: "ReleaseJobs"})
	for _, released := range jobs {
		s.edit(released.ID, func(job *Job) { job.notBefore = time.Time{} })
	}
	return nil
}

func (s *Slurm) edit(id cluster.JobID, change func(*Job)) {
	for _, job := range slices.Concat(s.Queue, s.elsewhere) {
		if job.ID == id {
			change(job)
		}
	}
}
