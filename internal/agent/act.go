package agent

import (
	"context"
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
)

var slurmStates = map[pool.ActionKind]slurm.State{
	pool.Drain: slurm.Drain, pool.Undrain: slurm.Undrain, pool.SetDown: slurm.Down, pool.SetIdle: slurm.Idle,
	pool.SetResume: slurm.Resume, pool.PowerUp: slurm.PowerUp, pool.ForceDown: slurm.PowerDownForce,
}

// act does the actions in order, and records their outcomes in the state. It
// reports whether all that were vital succeeded.
func (a *Agent) act(ctx context.Context, state *pool.State, actions []pool.Action, nodes cluster.Nodes) (events []pool.Event, ok bool) {
	ok = true
	for _, action := range actions {
		if !ok {
			state.NotDone(action)
			continue
		}
		more, err := a.do(ctx, state, action, nodes)
		events = append(events, more...)
		a.logAction(action, err)
		a.logEvents(more)
		ok = err == nil || !action.Kind.Vital()
	}
	return events, ok
}

func (a *Agent) do(ctx context.Context, state *pool.State, action pool.Action, nodes cluster.Nodes) ([]pool.Event, error) {
	switch action.Kind {
	case pool.Probe:
		return a.probe(ctx, action.Nodes, nodes)
	case pool.TellJob:
		return nil, a.slurm.TellJob(ctx, action.Job, action.Reason)
	case pool.ReleaseJob:
		return nil, a.slurm.ReleaseJob(ctx, action.Job)
	case pool.WritePool:
		if err := a.cloud.WritePool(ctx, action.Pool); err != nil {
			return state.WriteFailed(action, fault.Of(err), time.Now()), err
		}
		state.PoolWritten(action)
		return nil, nil
	case pool.QueueRun:
		id, err := a.cloud.CreateRun(ctx, action)
		if err != nil {
			return state.WriteFailed(action, fault.Of(err), time.Now()), err
		}
		return []pool.Event{state.RunCreated(action, id, time.Now())}, nil
	default:
		return nil, a.slurm.SetState(ctx, action.Nodes, slurmStates[action.Kind], action.Reason)
	}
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
