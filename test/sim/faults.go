package sim

import (
	"cmp"
	"context"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Fault is one method of agent.Slurm or agent.Workspace that has stopped working.
type Fault struct {
	Method string
	// Err is its answer. Without one it is frozen: a question gets the same answer for ever,
	// and a request is accepted and has no effect.
	Err   error
	Takes time.Duration // until it answers

	Hits   int
	frozen any
}

// faulty stands between the agent and the world. It embeds nothing, so it must name every method.
type faulty struct{ w *World }

func ask[T any](f faulty, method string, question func() (T, error)) (answer T, err error) {
	broken := f.w.Fault
	if broken == nil || broken.Method != method {
		return question()
	}
	broken.Hits++
	f.w.Wait(broken.Takes)
	if first, frozen := broken.frozen.(T); frozen || broken.Err != nil {
		return first, broken.Err
	}
	answer, err = question()
	broken.frozen = answer
	return answer, err
}

func (f faulty) request(method string, do func() error) error {
	broken := f.w.Fault
	if broken == nil || broken.Method != method {
		return do()
	}
	broken.Hits++
	f.w.Wait(broken.Takes)
	return broken.Err
}

func (f faulty) Nodes(ctx context.Context) (cluster.Nodes, error) {
	return ask(f, "Nodes", func() (cluster.Nodes, error) { return f.w.Slurm.Nodes(ctx) })
}

func (f faulty) Started(ctx context.Context) (time.Time, error) {
	return ask(f, "Started", func() (time.Time, error) { return f.w.Slurm.Started(ctx) })
}

func (f faulty) Jobs(ctx context.Context) ([]cluster.Job, error) {
	return ask(f, "Jobs", func() ([]cluster.Job, error) { return f.w.Slurm.Jobs(ctx) })
}

func (f faulty) Reservations(ctx context.Context) ([]cluster.Reservation, error) {
	return ask(f, "Reservations", func() ([]cluster.Reservation, error) { return f.w.Slurm.Reservations(ctx) })
}

func (f faulty) SetState(ctx context.Context, nodes hostlist.Set, update cluster.Update, reason string) error {
	return f.request("SetState", func() error { return f.w.Slurm.SetState(ctx, nodes, update, reason) })
}

func (f faulty) TellJobs(ctx context.Context, comments map[cluster.JobID]string) error {
	return f.request("TellJobs", func() error { return f.w.Slurm.TellJobs(ctx, comments) })
}

func (f faulty) ReleaseJobs(ctx context.Context, jobs []cluster.Job) error {
	return f.request("ReleaseJobs", func() error { return f.w.Slurm.ReleaseJobs(ctx, jobs) })
}

func (f faulty) SilentSlurmds(ctx context.Context, nodes hostlist.Set) (hostlist.Set, error) {
	return ask(f, "SilentSlurmds", func() (hostlist.Set, error) { return f.w.Slurm.SilentSlurmds(ctx, nodes) })
}

func (f faulty) Probe(ctx context.Context, names hostlist.Set, nodes cluster.Nodes) map[hostlist.Name]string {
	found, _ := ask(f, "Probe", func() (map[hostlist.Name]string, error) {
		return f.w.Slurm.Probe(ctx, names, nodes), nil
	})
	return found
}

func (f faulty) LockPool(ctx context.Context) (func(), error) {
	return ask(f, "LockPool", func() (func(), error) { return f.w.Cloud.LockPool(ctx) })
}

func (f faulty) ReadPool(ctx context.Context) (hostlist.Set, error) {
	return ask(f, "ReadPool", func() (hostlist.Set, error) { return f.w.Cloud.ReadPool(ctx) })
}

func (f faulty) WritePool(ctx context.Context, names hostlist.Set) error {
	return f.request("WritePool", func() error { return f.w.Cloud.WritePool(ctx, names) })
}

func (f faulty) Inventory(ctx context.Context) (terraform.Inventory, error) {
	return ask(f, "Inventory", func() (terraform.Inventory, error) { return f.w.Cloud.Inventory(ctx) })
}

func (f faulty) CreateRun(ctx context.Context, run terraform.Run, targets []terraform.Address,
	names hostlist.Set) (id terraform.RunID, err error) {
	err = f.request("CreateRun", func() error {
		id, err = f.w.Cloud.CreateRun(ctx, run, targets, names)
		return err
	})
	if err == nil {
		id = cmp.Or(id, "run-that-never-was")
	}
	return id, err
}

func (f faulty) FindRun(ctx context.Context, run terraform.Run) (terraform.RunState, error) {
	return ask(f, "FindRun", func() (terraform.RunState, error) { return f.w.Cloud.FindRun(ctx, run) })
}

func (f faulty) Queue(ctx context.Context) (terraform.Queue, error) {
	return ask(f, "Queue", func() (terraform.Queue, error) { return f.w.Cloud.Queue(ctx) })
}

func (f faulty) Plan(ctx context.Context, run terraform.Run) (terraform.Plan, error) {
	return ask(f, "Plan", func() (terraform.Plan, error) { return f.w.Cloud.Plan(ctx, run) })
}

func (f faulty) Progress(ctx context.Context, run terraform.Run) (terraform.Progress, error) {
	return ask(f, "Progress", func() (terraform.Progress, error) { return f.w.Cloud.Progress(ctx, run) })
}

func (f faulty) Confirm(ctx context.Context, id terraform.RunID, comment string) error {
	return f.request("Confirm", func() error { return f.w.Cloud.Confirm(ctx, id, comment) })
}

func (f faulty) Discard(ctx context.Context, id terraform.RunID, comment string) error {
	return f.request("Discard", func() error { return f.w.Cloud.Discard(ctx, id, comment) })
}

func (f faulty) Cancel(ctx context.Context, id terraform.RunID, comment string) error {
	return f.request("Cancel", func() error { return f.w.Cloud.Cancel(ctx, id, comment) })
}

func (f faulty) Report(ctx context.Context, run terraform.Run) (terraform.Report, error) {
	return ask(f, "Report", func() (terraform.Report, error) { return f.w.Cloud.Report(ctx, run) })
}
