package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/probe"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

var slurmStates = map[pool.ActionKind]slurm.State{
	pool.Drain: slurm.Drain, pool.Undrain: slurm.Undrain, pool.SetDown: slurm.Down, pool.SetIdle: slurm.Idle,
	pool.SetResume: slurm.Resume, pool.PowerUp: slurm.PowerUp, pool.ForceDown: slurm.PowerDownForce,
}

// act does the actions, and records their outcomes in the state. Slurm and the
// pool variable are changed side by side; the run is queued only once both are
// done. It reports whether all that was vital succeeded.
func (a *Agent) act(ctx context.Context, state *pool.State, actions []pool.Action, nodes cluster.Nodes) ([]pool.Event, bool) {
	inSlurm := slices.DeleteFunc(slices.Clone(actions), func(a pool.Action) bool { return a.Kind == pool.WritePool || a.Kind == pool.QueueRun })
	var events []pool.Event
	var outcome slurmOutcome
	var slurmDone sync.WaitGroup
	slurmDone.Go(func() { outcome = a.actInSlurm(ctx, inSlurm, nodes) })

	var err error
	for _, action := range actions[len(inSlurm):] {
		var id terraform.RunID
		if action.Kind == pool.WritePool {
			err = a.cloud.WritePool(ctx, action.Pool)
		} else if slurmDone.Wait(); !outcome.halted && err == nil {
			id, err = a.cloud.CreateRun(ctx, terraform.Run{Mark: action.Mark, Build: action.Add, Destroy: action.Remove}, action.Targets, action.Pool)
		} else {
			state.NotDone(action)
			break
		}
		a.logAction(action, err)
		switch {
		case err != nil:
			events = append(events, state.WriteFailed(action, fault.Of(err), time.Now())...)
		case action.Kind == pool.WritePool:
			state.PoolWritten(action)
		default:
			events = append(events, state.RunCreated(action, id, time.Now()))
		}
	}
	slurmDone.Wait()
	for _, d := range outcome.declined {
		events = append(events, state.Declined(d.action, d.cause, time.Now())...)
	}
	return append(outcome.probes, events...), !outcome.halted && err == nil
}

type slurmOutcome struct {
	probes   []pool.Event
	declined []declined
	halted   bool // a vital action failed
}

type declined struct {
	action pool.Action
	cause  *fault.Cause
}

func (a *Agent) actInSlurm(ctx context.Context, actions []pool.Action, nodes cluster.Nodes) (o slurmOutcome) {
	for _, action := range actions {
		var err error
		switch action.Kind {
		case pool.Probe:
			o.probes, err = a.probe(ctx, action.Nodes, nodes)
		case pool.TellJob:
			err = a.slurm.TellJob(ctx, action.Job, action.Reason)
		case pool.ReleaseJob:
			err = a.slurm.ReleaseJob(ctx, action.Job)
		default:
			err = a.slurm.SetState(ctx, action.Nodes, slurmStates[action.Kind], action.Reason)
		}
		a.logAction(action, err)
		if err != nil && !errors.Is(err, slurm.ErrSilent) {
			o.declined = append(o.declined, declined{action, fault.Of(err)})
		}
		if o.halted = err != nil && action.Kind.Vital(); o.halted {
			break
		}
	}
	return o
}

// probe takes a quick look at VMs that are about to be destroyed. Other nodes
// wait meanwhile, so it is short, and takes only a sample of a large batch.
func (a *Agent) probe(ctx context.Context, names hostlist.Set, nodes cluster.Nodes) ([]pool.Event, error) {
	const sample, patience = 64, time.Second
	sorted := names.Sorted()
	endpoints, err := a.slurm.Endpoints(ctx, hostlist.Of(sorted[:min(len(sorted), sample)]...))
	var group sync.WaitGroup
	events := make([]pool.Event, len(endpoints))
	for i, name := range slices.SortedFunc(maps.Keys(endpoints), hostlist.Compare) {
		group.Go(func() {
			e := endpoints[name]
			results := probe.Run(ctx, probe.Target{Name: name, Node: nodes[name], Host: e.Host, SlurmdPort: e.Port, SSHPort: a.cfg.SSHPort, Timeout: patience})
			last := results[len(results)-1]
			events[i] = pool.Event{At: time.Now(), Kind: pool.Probed, Nodes: hostlist.Of(name), Text: last.String()}
			if len(last.Causes) > 0 {
				events[i].Text += "; likely: " + last.Causes[0]
			}
		})
	}
	group.Wait()
	return events, err
}

func (a *Agent) logAction(action pool.Action, err error) {
	line := a.log.Info()
	switch {
	case err != nil:
		line = a.log.Warn().Err(err)
	case action.Kind == pool.QueueRun || action.Kind == pool.Probe: // their events say it
		line = a.log.Debug().Interface("targets", action.Targets)
	}
	if action.Job != "" {
		line = line.Str("job", string(action.Job))
	}
	withNodes(line, action.Nodes.Union(action.Add).Union(action.Remove)).Msgf("%s: %s", action.Kind, action.Reason)
}

func (a *Agent) logEvents(events []pool.Event) {
	for _, e := range events {
		line := a.log.Info()
		if e.Kind == pool.Failed {
			line = a.log.Error()
		} else if e.Cause != "" {
			line = a.log.Warn()
		}
		if e.Run != "" {
			line = line.Str("run", string(e.Run))
		}
		if e.Next != "" {
			line = line.Str("next", e.Next)
		}
		withNodes(line, e.Nodes).Msgf("%s: %s", e.Kind, e.Text)
	}
}

func withNodes(line *zerolog.Event, nodes hostlist.Set) *zerolog.Event {
	if len(nodes) == 0 {
		return line
	}
	return line.Stringer("nodes", nodes)
}
