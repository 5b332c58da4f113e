package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

func (e *exam) checkWorkspace(ctx context.Context) {
	if e.Cloud == nil {
		e.add(unchecked("workspace", "the workspace was not checked, because the settings are missing or wrong"))
		return
	}
	ws, err := e.Cloud.Workspace(ctx)
	if fault.Is(err, fault.Token) {
		e.add(failureFrom("token", err))
		return
	} else if err != nil {
		e.add(failureFrom("workspace", err))
		return
	}
	e.tokenWorks = true
	e.add(passed("workspace", "the token works for %s/%s", ws.Organization, ws.Name))
	e.checkPermissions(ws)
	e.checkExpiry(ctx, ws)
	if ws.Local {
		e.add(failure("execution", "the workspace's execution mode is local, so the service carries out no run").
			WithNext("set the execution mode to Remote or Agent, in the settings of the workspace"))
	}
	e.checkQueue(ctx, ws)
	if !ws.AutoApply && !e.behindProxy() { // the proxy's owner leaves it off on purpose
		e.add(warning("auto_apply",
			"auto apply is off, so a run from git blocks scaling until someone confirms it").
			WithNext("turn on auto apply in the workspace's settings"))
	}

	names, err := e.Cloud.ReadPool(ctx)
	if err != nil {
		e.add(failureFrom("pool", err))
	} else {
		e.add(passed("pool", "the variable %s contains %s", e.Config.PoolVariable, text.Count(len(names), "name")))
		e.checkClaim()
	}
	runs := snapshot.Learn(e.Cloud.RecentRuns(ctx))
	e.checkGuard(ctx, runs)
	inventory, err := e.Inventory(ctx)
	if err != nil {
		e.add(failureFrom("addresses", err))
	} else {
		e.checkAddresses(inventory.Addresses)
		e.checkNodes(ctx, names, inventory)
		e.add(freeTierFindings(ws.Resources, len(e.Policy.Declared.Without(inventory.VMs)))...)
	}
	if variables, err := e.Cloud.Variables(ctx); err != nil {
		e.add(cannotCheck("variables", "variable sets and cloud credentials", err))
	} else {
		e.checkOverride(ctx, variables)
		e.checkCredentials(variables, inventory.Addresses)
		e.add(parallelismAdvice(variables.Environment, e.journal.Value.History)...)
	}
	if runs.Err != nil {
		e.add(cannotCheck("runs", "recent runs", runs.Err))
	} else {
		e.checkRuns(slices.DeleteFunc(runs.Value, func(r tfe.Run) bool { return r.Speculative }))
	}
}

func (e *exam) behindProxy() bool { return e.Config.ProxyURL != "" }

func (e *exam) checkPermissions(ws tfe.Workspace) {
	p := ws.Permissions
	if p == nil {
		e.add(unchecked("permissions", "the service does not show the token's permissions"))
		return
	}
	var lacking []string
	if !p.QueueRun {
		lacking = append(lacking, "queue runs")
	}
	if !p.Apply {
		lacking = append(lacking, "apply runs")
	}
	if !p.UpdateVariable {
		lacking = append(lacking, "change variables")
	}
	if len(lacking) > 0 {
		e.add(failure("permissions", "the token has no permission to %s", strings.Join(lacking, " or ")).
			WithNext(tfe.PermissionsHint))
		return
	}
	e.add(passed("permissions", "the token has permission to change variables and apply runs"))
}

func (e *exam) checkAddresses(addresses terraform.Addresses) {
	f := passed("addresses", "%s", addresses.Instance)
	for _, provisioner := range addresses.Provisioners {
		f = f.With(string(provisioner))
	}
	e.add(f)
}

func (e *exam) checkOverride(ctx context.Context, variables tfe.Variables) {
	for _, id := range variables.PoolSets {
		switch set, err := e.Cloud.VariableSet(ctx, id); {
		case errors.Is(err, tfe.ErrHidden):
			e.add(unchecked("override",
				"variable set %s also has %s, and the token cannot see whether that set has priority",
				id, e.Config.PoolVariable))
		case err != nil:
			e.add(cannotCheck("override", "variable set "+id, err))
		case set.Priority:
			e.add(failure("override", "the priority variable set %q overrides %s", set.Name, e.Config.PoolVariable).
				WithNext("remove the variable from that set"))
		}
	}
}

// checkCredentials goes by the variables' names, as their values cannot be read.
func (e *exam) checkCredentials(variables tfe.Variables, addresses terraform.Addresses) {
	cloud, known := terraform.CloudOf(addresses.Instance)
	if !known {
		e.add(unchecked("credentials",
			"cannot check the cloud's credentials, because doctor does not know which cloud this is"))
	}
	if len(cloud.Credentials) == 0 {
		return
	}
	nearest, mostSet := cloud.Credentials[0], 0
	for _, names := range cloud.Credentials {
		missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.Contains(variables.Environment, name)
		})
		if len(missing) == 0 {
			e.add(passed("credentials",
				"the workspace has variables for %s credentials; only a run can test their values", cloud.Name))
			return
		}
		if set := len(names) - len(missing); set > mostSet {
			nearest, mostSet = missing, set
		}
	}
	e.add(warning("credentials", "the workspace has no environment variable %s", strings.Join(nearest, " or ")).
		WithNext("add what is missing, unless Terraform gets the %s credentials in another way", cloud.Name))
}

// checkRuns looks at the newest runs, which come first.
func (e *exam) checkRuns(runs []tfe.Run) {
	const recent = 10
	before := len(e.findings)
	last := runs[:min(len(runs), recent)]
	errored := slices.DeleteFunc(slices.Clone(last), func(r tfe.Run) bool { return r.Status != terraform.Errored })
	if len(errored) > 0 {
		e.add(warning("runs", "%d of the last %s failed; the latest was %s",
			len(errored), text.Count(len(last), "run"), errored[0].ID).
			With(e.link(errored[0].ID)).
			WithNext("run slurm-tfe history --failures to see why the runs of slurm-tfe failed"))
	}
	if len(runs) > 0 && !slices.ContainsFunc(runs, func(r tfe.Run) bool { return !r.FromGit }) {
		e.add(warning("runs", "all recent runs came from git, and none from Slurm").
			WithNext("if jobs have asked for nodes, their requests are not reaching the workspace; read %s",
				e.Config.LogFile))
	}
	if len(e.findings) == before {
		e.add(passed("runs", "no recent run has failed"))
	}

	for _, r := range runs {
		if r.Status.Succeeded() && !r.Targeted {
			return // it applied every commit before it
		}
		if r.FromGit && r.Status.Final() {
			e.add(warning("unapplied", "a commit was never applied: %s ended as %s (%q)",
				r.ID, r.Status, text.Clip(r.Message, 50)).
				With("the next resume or suspend will also plan its changes to ports, volumes and data.yaml",
					e.unaskedChanges()).
				WithNext("%s", adviceOnCommit(e.journal.Value.State.Stopped())))
			return
		}
	}
}
