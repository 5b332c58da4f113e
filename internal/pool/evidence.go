package pool

import (
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/step"
	"github.com/slurm-tfe/slurm-tfe/internal/vm"
)

// weighEvidence brings the VMs' records up to date. It comes before all work, which goes by them.
func (d *decider) weighEvidence() {
	for _, r := range d.state.Requests {
		for name := range r.Nodes {
			if r.IsSuspendHook() && d.vms.SlurmLetGo(name) && d.tasks.get(name).Step != step.Release {
				d.vms.GiveUp(name, vm.HookCalled)
			}
		}
	}
	for name := range hostlist.Keys(d.state.Records).Union(hostlist.Keys(d.tasks.byName)) {
		if d.vms.SlurmLetGo(name) {
			d.vms.Weigh(name, d.tasks.get(name).Step == step.Boot)
		}
	}
}

// noteNodesThatAreUp comes after all work, as a node that is being suspended is still up at first.
func (d *decider) noteNodesThatAreUp() {
	for name := range hostlist.Keys(d.state.Records) {
		t := d.tasks.get(name)
		_, orphan := d.state.Orphans[name]
		leaving := orphan || t.Step != step.Done && t.Step != step.Retain
		if !t.Shown || !t.Slurm.StaysOn() || leaving {
			continue
		}
		if knownAgain := d.vms.NoteUp(name); knownAgain {
			t.WishInService("Slurm knows its VM again")
		}
	}
}

// trackVMs looks for VMs that have left Terraform's state.
func (d *decider) trackVMs(nodes cluster.Nodes, pool, vms hostlist.Set) {
	if len(d.state.Runs) > 0 { // the list does not show what they do
		return
	}
	for name := range pool.Union(hostlist.Keys(d.state.Traces)) {
		_, shown := nodes[name]
		if t := d.tasks.get(name); t.Step == step.Done {
			d.vms.Track(name, vm.Whereabouts{
				IsNode: shown || t.Declared, Registered: shown && t.Slurm.Registered(),
				InPool: pool.Has(name), HasVM: vms.Has(name),
			}, t.GiveUpAfter)
		}
	}
}
