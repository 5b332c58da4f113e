package doctor

import (
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/event"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// hasSuspendExcStates is the first release of Slurm that has it.
const hasSuspendExcStates slurm.Release = 2302

func slurmAdvice(running slurm.Running, history []event.Event) []diagnose.Finding {
	var found []diagnose.Finding
	if running.ResumeRate > 0 {
		found = append(found,
			advice("resume_rate", "Slurm resumes at most %s a minute, so a large job or a class waits for several runs",
				text.Count(running.ResumeRate, "node")).
				WithNext("set ResumeRate=0 in slurm.conf; nodes that are requested together then share one run"))
	}
	if running.Release >= hasSuspendExcStates && running.IdleOnNodeSuspend && !running.KeepsDrainedNodesUp {
		found = append(found, advice("drained_nodes",
			"if you drain a node to inspect it, Slurm destroys its VM after SuspendTime and clears the drain").
			WithNext("to prevent that, add DRAIN to SuspendExcStates in slurm.conf; "+
				"the VM is then billed until you resume or suspend the node"))
	}
	timedOut := slices.ContainsFunc(history, diagnose.PassedResumeTimeout)
	if running.Release >= slurm.HasRequeueOnResumeFailure && timedOut && !running.RequeueOnResumeFailure {
		found = append(found, advice("requeue",
			"nodes have reached ResumeTimeout, which ends a waiting batch job that may not be requeued").
			WithNext("add requeue_on_resume_failure to SchedulerParameters in slurm.conf; "+
				"Slurm then requeues such a job, even with --no-requeue"))
	}
	return found
}

// parallelismAdvice takes the names of the workspace's environment variables.
func parallelismAdvice(environment []string, history []event.Event) []diagnose.Finding {
	const byDefault, highest = 10, 256
	most, built := 0, map[terraform.RunID]int{}
	for _, e := range history {
		if e.Kind == event.Built && e.Run != "" {
			built[e.Run] += len(e.Nodes)
			most = max(most, built[e.Run])
		}
	}
	chosen := slices.ContainsFunc(environment, func(name string) bool {
		return name == "TFE_PARALLELISM" || strings.HasPrefix(name, "TF_CLI_ARGS")
	})
	if most <= byDefault || chosen {
		return nil
	}
	return []diagnose.Finding{advice("parallelism",
		"one run has built %d nodes, but Terraform creates only %d at a time", most, byDefault).
		With("a higher number can reach your cloud's rate limits",
			"a workspace that runs on your own agents needs -parallelism in TF_CLI_ARGS_apply instead").
		WithNext("add the environment variable TFE_PARALLELISM=%d to the workspace", min(most, highest))}
}
