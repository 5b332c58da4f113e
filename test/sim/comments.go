package sim

import (
	"context"
	"slices"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// JobRecords implements agent.Slurm.
func (s *Slurm) JobRecords(context.Context) (records []cluster.JobRecord, err error) {
	s.w.called(Call{Name: "JobRecords"})
	if s.Silent || s.SqueueSilent {
		return nil, slurm.ErrSilent
	}
	for _, job := range s.Queue {
		for _, part := range s.components(job) {
			if part.State == cluster.Pending && s.w.Now.Before(job.notBefore) {
				part.Reason = "BeginTime"
			}
			records = append(records, cluster.JobRecord{
				Job: part, Comment: job.Comment(), Restarts: job.Requeues, Eligible: job.notBefore, Start: job.start,
			})
		}
	}
	return records, nil
}

// Comment returns the last thing that the job was told, or nothing if that was taken away.
func (j *Job) Comment() string {
	if len(j.Comments) == 0 {
		return ""
	}
	return j.Comments[len(j.Comments)-1]
}

// TellJobs implements agent.Slurm. The components of a job share one comment.
func (s *Slurm) TellJobs(_ context.Context, comments map[cluster.JobID]string) error {
	s.w.called(Call{Name: "TellJobs"})
	whole := map[cluster.JobID]string{}
	for id, comment := range comments {
		s.showToAll(comment)
		whole[id.Whole()] = max(whole[id.Whole()], comment)
	}
	for _, job := range slices.Concat(s.Queue, s.elsewhere) {
		if comment, told := whole[job.ID]; told && comment != job.Comment() {
			job.Comments = append(job.Comments, comment)
		}
	}
	return nil
}

func (f faulty) JobRecords(ctx context.Context) ([]cluster.JobRecord, error) {
	return ask(f, "JobRecords", func() ([]cluster.JobRecord, error) { return f.w.Slurm.JobRecords(ctx) })
}

func (f faulty) Offers(ctx context.Context) (cluster.Offers, error) {
	return ask(f, "Offers", func() (cluster.Offers, error) { return f.w.Slurm.Offers(ctx) })
}
