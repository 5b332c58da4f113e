package diagnose

import (
	"cmp"
	"fmt"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/reason"
)

// This file words the causes that more than one command tells.

const (
	runRecover   = "run slurm-tfe recover {nodes}"
	runReconcile = "run slurm-tfe reconcile"
	runDoctor    = "run slurm-tfe doctor"
)

func (v view) scalingStopped(h *pool.Obstacle) Finding {
	f := finding("cluster_hold", Fail, "scaling has stopped: %s", h.Cause.Text).Because(h.Cause)
	if !h.Since.IsZero() {
		f = f.With("it stopped at " + v.when(h.Since))
	}
	return f.With(v.seeRun(h.Link), "jobs wait in the queue, and scaling starts again by itself once this is fixed").
		WithNext("%s", cmp.Or(h.Cause.Next, runDoctor))
}

// holdEnd says what returns a held node to service.
func (v view) holdEnd(r reason.Reason, job cluster.JobID) string {
	switch {
	case r.Paused():
		return "back in service when the pause ends"
	case r.Ends == reason.WhenFixed:
		return "back in service when scaling works again"
	case r.Ends == reason.WhenDecided:
		return "it stays drained until an administrator keeps or destroys the VM"
	case r.Ends == reason.ByHand:
		return "it stays drained until slurm-tfe recover is run"
	case job != "":
		return fmt.Sprintf("back in service at %s, or when job %s no longer waits", v.when(r.Until), job)
	}
	return "back in service at " + v.when(r.Until)
}

func (v view) tooFewNodes(o *pool.Obstacle) Finding {
	return Failure("too_few_nodes", Fail, o.Cause).With("it was last tried at " + v.when(o.Since))
}

// deadNode is for a node that Slurm has set down for its silence.
func (v view) deadNode(code Code, name hostlist.Name, networkIsDown bool) Finding {
	f := finding(code, Fail, "Slurm has set it down, because its slurmd does not answer; its VM may have crashed").
		WithNext(runRecover)
	since := v.nodes.Value[name].Since
	deadAt := v.state().DeadAt(v.nodes.Value[name], v.policy)
	switch {
	case networkIsDown:
		f = finding(code, Fail,
			"Slurm has set it down; several nodes stopped answering together and none answers, "+
				"so the network is probably at fault").
			With("no VM is replaced while that lasts").
			WithNext("check the network; slurm-tfe probe {nodes} shows how far a connection gets")
	case v.policy.Keeps(name) || v.policy.Excluded.Has(name):
	case !v.policy.ReplacesDead(name) || since.IsZero():
		f = f.With("Slurm suspends it after SuspendTime; its VM is then destroyed, and the node returns to service")
	case deadAt.After(v.now):
		f = f.With("its VM will be destroyed at " + v.when(deadAt) + ", unless it answers by then")
	default:
		f = f.With("the next slurm-tfe reconcile will destroy its VM and return the node to service, " +
			"unless it answers")
	}
	return f
}

func slurmDrain(n cluster.Node) Finding {
	return finding("slurm_drain", Fail, "Slurm took it out of service, because it found a fault: %s", n.Reason).
		WithNext("find the cause in slurmd's log on the node, then " + runRecover)
}

func unusable() Finding {
	return finding(Code(pool.Unusable), Warn,
		"it is powered down, but marked as not responding, so Slurm may give it no job").
		WithNext(runReconcile)
}

// withSetback adds what went wrong last with a node's work, if anything did.
func (f Finding) withSetback(s pool.Status) Finding {
	if s.Setback == nil {
		return f
	}
	return f.With(s.Setback.Told().Text).Because(s.Setback.Cause)
}
