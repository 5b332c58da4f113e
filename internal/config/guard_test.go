package config

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

func TestTheLineInARefusalLetsItsUpdatesPassAndNoLoss(t *testing.T) {
	const home, before = `module.c.disk.volumes["mgmt1-nfs-home"]`, "allow_changes: ['module.dns.*']"
	review := func(settings string, action terraform.Action, addresses ...terraform.Address) terraform.Review {
		cfg, err := load(t, files{"slurm-tfe.yaml": settings}, nil)
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		plan := terraform.Plan{Whole: true, Counted: true}
		if action == terraform.Update {
			plan.Counts.Change = len(addresses)
		}
		for _, a := range addresses {
			plan.Changes = append(plan.Changes, terraform.Change{Address: a, Action: action})
		}
		guard := terraform.Guard{Allow: cfg.AllowChanges, PoolNodes: hostlist.Of("node1", "node2")}
		return guard.Review(plan, terraform.Run{}, nil)
	}
	others := []terraform.Address{home, "module.dns.record.a", `module.c.rule.r["it's a, b: #1 \"x\""]`, "a.b[0]"}
	next := review(before, terraform.Update, append(others, `module.c.port.nic["node1"]`)...).Cause().Next
	_, line, _ := strings.Cut(next, "slurm-tfe.yaml: ")

	got := review(line, terraform.Update, append(others, `module.c.port.nic["node2"]`)...)
	if got.Verdict != terraform.Safe {
		t.Errorf("with %s: %s", line, got.Summary)
	}
	const action = `module.c.action.playbook.run["node1"]`
	_, forAction, _ := strings.Cut(review(before, terraform.Invoke, action).Cause().Next, "slurm-tfe.yaml: ")
	if got := review(forAction, terraform.Invoke, action); got.Verdict != terraform.Safe {
		t.Errorf("with %s: %s", forAction, got.Summary)
	}
	if review(line, terraform.Replace, home).Verdict != terraform.Unsafe {
		t.Errorf("%s lets the volume be replaced", line)
	}
	if next := review(before, terraform.Replace, home).Cause().Next; strings.Contains(next, "allow_changes:") {
		t.Errorf("a loss is offered a line: %s", next)
	}
}
