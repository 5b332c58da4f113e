package diagnose

import (
	"context"
	"maps"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/probe"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
)

// inquire reads Slurm and the journal, and returns what the subjects name. It leaves the workspace
// alone, unless the last reconcile found a problem that nothing else shows.
func (c *Cluster) inquire(ctx context.Context, subjects []string) (*inquiry, []cluster.JobRecord, hostlist.Set, error) {
	s := c.completed(ctx, survey{view: c.look(ctx)})
	problems := s.check()
	if c.Cloud != nil && s.nodes.Known() && lacksSome(problems, s.record) {
		s = c.survey(ctx)
		problems = s.check()
	}
	q := &inquiry{view: s.view, problems: problems, offers: s.facts.Offers}
	q.nodesHidden = q.ordinaryUser && !q.nodes.Known() && q.nodes.Err != slurm.ErrSilent
	if !q.nodes.Known() && !q.nodesHidden {
		return nil, nil, nil, q.nodes.Err
	}
	all := s.facts.Jobs
	if !all.Asked {
		all = snapshot.Learn(c.Slurm.JobRecords(ctx))
	}
	if all.Err != nil {
		return nil, nil, nil, all.Err
	}
	jobs, nodes, err := q.choose(subjects, all.Value)
	switch {
	case err != nil:
	case !q.nodesHidden:
		err = c.askAboutNodes(ctx, q, jobs, nodes)
	case len(subjects) > 0 && len(nodes) > 0:
		err = q.nodes.Err.WithNext("Slurm may hide its nodes from you (PrivateData); name your job instead")
	default:
		nodes = nil
	}
	if err != nil {
		return nil, nil, nil, err
	}
	q.aboutAll, q.resumeProgram = len(subjects) == 0, c.Config.Slurm.ResumeProgram
	q.findTimeouts = func(nodes hostlist.Set) (map[hostlist.Name]slurm.LogLine, error) {
		return slurm.FindTimeouts(c.Config.Slurm.LogFile, nodes)
	}
	return q, jobs, nodes, nil
}

func (c *Cluster) askAboutNodes(ctx context.Context, q *inquiry, jobs []cluster.JobRecord, named hostlist.Set) error {
	err := slurm.CheckKnown(named, q.nodes.Value, c.Config.Slurm)
	if err == nil && len(jobs) > 0 && q.offers.IsZero() {
		q.offers, err = c.Slurm.Offers(ctx)
	}
	if err == nil {
		q.reservations, q.silent = snapshot.Learn(c.Slurm.Reservations(ctx)), c.silentNodes(ctx, jobs)
	}
	return err
}

// inquireAgain first gives a hook that Slurm has only just started the time to record its request.
func (c *Cluster) inquireAgain(
	ctx context.Context, subjects []string,
) (*inquiry, []cluster.JobRecord, hostlist.Set, error) {
	const hookStart = 2 * time.Second
	select {
	case <-ctx.Done():
	case <-time.After(hookStart):
	}
	return c.inquire(ctx, subjects)
}

// askAbout reads as little of the workspace as tells whether the nodes have VMs. The
// resource list takes a request for each hundred resources.
func (c *Cluster) askAbout(ctx context.Context, nodes hostlist.Set, v *view) {
	switch {
	case len(nodes) == 0 || v.ordinaryUser:
		return
	case c.Cloud == nil:
		v.pool = snapshot.Learn(hostlist.Set(nil), c.CloudErr)
		return
	}
	v.pool = snapshot.Learn(c.Cloud.ReadPool(ctx))
	if v.pool.Known() && len(nodes.Filter(v.pool.Value.Union(c.Policy.Excluded).Has)) > 0 {
		v.listing = snapshot.Learn(c.Cloud.Inventory(ctx))
	}
}

// silentNodes tries the slurmd of the running jobs' first nodes. Slurm takes
// SlurmdTimeout, which is minutes, to notice a VM that has died.
func (c *Cluster) silentNodes(ctx context.Context, jobs []cluster.JobRecord) hostlist.Set {
	const sample, patience = 64, 2 * time.Second
	busy := hostlist.Set{}
	for _, job := range jobs {
		if job.Started() && !job.Ended() {
			maps.Copy(busy, job.Nodes)
		}
	}
	silent, _ := probe.Silent(ctx, c.Slurm, busy, sample, func(e slurm.Endpoint) bool { // else Slurm's word stands
		return probe.Listens(ctx, probe.Address(e.Host, e.Port), patience)
	})
	return silent
}
