package diagnose

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

func (e *exam) checkWorkspace(ctx context.Context) {
	if e.cloud == nil {
		e.add(finding("workspace", Unknown, "not checked, for want of settings"))
		return
	}
	ws, err := e.cloud.Workspace(ctx)
	if fault.Is(err, fault.Token) {
		e.add(failure("token", Fail, err))
		return
	} else if err != nil {
		e.add(failure("workspace", Fail, err))
		return
	}
	e.add(finding("workspace", OK, "%s/%s takes the token", ws.Organization, ws.Name))
	e.checkPermissions(ws)
	e.checkQueue(ctx, ws)
	if !ws.AutoApply {
		e.add(finding("auto_apply", Warn, "auto apply is off: a run from git waits for a person, and blocks scaling meanwhile").
			next("turn on auto apply in the workspace's settings"))
	}

	if names, err := e.cloud.ReadPool(ctx); err != nil {
		e.add(failure("pool", Fail, err))
	} else {
		e.add(finding("pool", OK, "the variable %s holds %s", e.cfg.PoolVariable, text.Count(len(names), "name")))
	}
	inventory, err := e.cloud.Inventory(ctx)
	if err != nil {
		e.add(failure("addresses", Fail, err))
	} else {
		e.checkAddresses(inventory.Addresses)
	}
	if variables, err := e.cloud.Variables(ctx); err != nil {
		e.add(unknown("variables", "variable sets and cloud credentials", err))
	} else {
		e.checkOverride(ctx, variables)
		e.checkCredentials(variables, inventory.Addresses)
	}
	if runs, err := e.cloud.RecentRuns(ctx); err != nil {
		e.add(unknown("runs", "recent runs", err))
	} else {
		e.checkRuns(slices.DeleteFunc(runs, func(r tfe.Run) bool { return r.Speculative }))
	}
}

func unknown(code Code, what string, err error) Finding {
	return finding(code, Unknown, "%s: %v", what, err)
}

func (e *exam) checkPermissions(ws tfe.Workspace) {
	p := ws.Permissions
	if p == nil {
		e.add(finding("permissions", Unknown, "the service does not show the token's permissions"))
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
		e.add(finding("permissions", Fail, "the token may not %s", strings.Join(lacking, " or ")).next(tfe.PermissionsHint))
		return
	}
	e.add(finding("permissions", OK, "the token may change variables and apply runs"))
}

func (e *exam) checkQueue(ctx context.Context, ws tfe.Workspace) {
	switch occupant, err := e.cloud.Occupant(ctx, ws, ""); {
	case err != nil && ws.Locker == "":
		e.add(unknown("queue", "the current run", err))
	case ws.Locker != "":
		e.add(finding("queue", Fail, "the workspace is locked by %s", ws.Locker).next("unlock it on its page"))
	case occupant.NeedsPerson():
		e.add(finding("queue", Fail, "%s", occupant.Blocker).with(e.link(e.book.Value, occupant.Run.ID)).next("confirm or discard that run"))
	default:
		e.add(finding("queue", OK, "nothing blocks new runs"))
	}
}

func (e *exam) checkAddresses(addresses terraform.Addresses) {
	f := finding("addresses", OK, "%s", addresses.Instance)
	for _, provisioner := range addresses.Provisioners {
		f = f.with(string(provisioner))
	}
	e.add(f)
}

func (e *exam) checkOverride(ctx context.Context, variables tfe.Variables) {
	for _, id := range variables.PoolSets {
		switch set, err := e.cloud.VariableSet(ctx, id); {
		case errors.Is(err, tfe.ErrHidden):
			e.add(finding("override", Unknown, "variable set %s also has %s, and its priority is hidden", id, e.cfg.PoolVariable))
		case err != nil:
			e.add(unknown("override", "variable set "+id, err))
		case set.Priority:
			e.add(finding("override", Fail, "the priority variable set %q overrides %s", set.Name, e.cfg.PoolVariable).
				next("remove the variable from that set"))
		}
	}
}

func (e *exam) checkCredentials(variables tfe.Variables, addresses terraform.Addresses) {
	cloud, known := tfe.CloudOf(addresses.Instance)
	if !known || len(cloud.Credentials) == 0 {
		return
	}
	var fewest []string
	for _, names := range cloud.Credentials {
		missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(variables.Environment, name) })
		if len(missing) == 0 {
			e.add(finding("credentials", OK, "the workspace has %s credentials", cloud.Name))
			return
		}
		if fewest == nil || len(missing) < len(fewest) {
			fewest = missing
		}
	}
	e.add(finding("credentials", Warn, "the workspace's variables lack %s", strings.Join(fewest, ", ")).
		next("add them as environment variables, unless %s's credentials come from elsewhere", cloud.Name))
}

// checkRuns looks at the newest runs, which come first.
func (e *exam) checkRuns(runs []tfe.Run) {
	const recent = 10
	before := len(e.findings)
	last := runs[:min(len(runs), recent)]
	errored := slices.DeleteFunc(slices.Clone(last), func(r tfe.Run) bool { return r.Status != terraform.Errored })
	if len(errored) > 0 {
		e.add(finding("runs", Warn, "%d of the last %s errored, most lately %s", len(errored), text.Count(len(last), "run"), errored[0].ID).
			with(e.link(e.book.Value, errored[0].ID)).next("slurm-tfe history has the causes of ours"))
	}
	if len(runs) > 0 && !slices.ContainsFunc(runs, func(r tfe.Run) bool { return !r.FromGit }) {
		e.add(finding("runs", Warn, "all recent runs came from git, and none from Slurm").
			next("if jobs have asked for nodes, their requests are not arriving: read %s", e.cfg.LogFile))
	}
	if len(e.findings) == before {
		e.add(finding("runs", OK, "no recent run has errored"))
	}

	for _, r := range runs {
		if r.Status.Succeeded() && !r.Targeted {
			return // it applied every commit before it
		}
		if r.FromGit && r.Status.Final() {
			e.add(finding("unapplied", Warn, "a commit was never applied: %s was %s (%q)", r.ID, r.Status, text.Clip(r.Message, 50)).
				with("its changes to ports, volumes and data.yaml ride along with the next resume").
				next("apply it or revert it, at a time of your choosing"))
			return
		}
	}
}
