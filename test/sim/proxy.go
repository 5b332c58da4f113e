package sim

import (
	"fmt"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// UseProxy puts the cluster behind the strict proxy, with the guard off, or takes it out, with the guard on.
func (w *World) UseProxy(proxy bool) {
	w.Policy.Proxy, w.Policy.Guard.Mode = proxy, terraform.Protect
	if proxy {
		w.Policy.Guard.Mode = terraform.Off
	}
}

// HubMoves lists what else can happen behind the proxy.
var HubMoves = []Move{
	{"the guard is on", 1, func(w *World, _ hostlist.Name, _ int) { w.Policy.Guard.Mode = terraform.Protect }},
	{"the hub's run", 3, func(w *World, _ hostlist.Name, n int) {
		if w.Cloud.Active() == nil {
			w.Cloud.HubRun([]terraform.Status{planning, planned, terraform.Errored, "discarded"}[n%4])
		}
	}},
}

// HubRun gives the hub's untargeted run a status, or starts one if the last has ended.
// It is the workspace's current run until CoverHubRun, or a run of ours.
func (c *Cloud) HubRun(status terraform.Status) {
	if c.hubRun.ID == "" || c.hubRun.Status.Final() {
		c.w.follower.serial++
		c.hubRun.ID, c.hubRunIsCurrent = terraform.RunID(fmt.Sprint("hub-", c.w.follower.serial)), true
	}
	c.hubRun.Status, c.hubRun.Waits = status, status == planned
}

// CoverHubRun makes someone's targeted run the current one.
func (c *Cloud) CoverHubRun() { c.hubRunIsCurrent = false }

func (c *Cloud) hubRunIsUnapplied() bool {
	return c.hubRun.ID != "" && c.hubRun.Status != terraform.Applied
}

// checkGuardIsOff checks a write, which behind the proxy is applied unread.
func (c *Cloud) checkGuardIsOff() {
	if c.w.Policy.Proxy && c.w.Policy.Guard.Mode != terraform.Off {
		c.w.violate("the workspace is changed, though the guard is on and can read no plan")
	}
}
