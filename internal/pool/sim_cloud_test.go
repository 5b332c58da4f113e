package pool_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// This file is the simulation's workspace and cloud.

var simAddresses = terraform.Addresses{Instance: `vm["{node}"]`, Provisioners: []terraform.Address{"provisioner"}}

type simVM struct {
	booted     time.Time
	version    terraform.StateVersion
	tainted    bool
	registered bool
	forgotten  bool // see world.forget
}

type simRun struct {
	pool.Action
	id     terraform.RunID
	status terraform.Status
	report terraform.Report
}

func (w *world) activeRun() *simRun {
	if i := slices.IndexFunc(w.runs, func(r *simRun) bool { return !r.status.Final() }); i >= 0 {
		return w.runs[i]
	}
	return nil
}

func (w *world) createRun(a pool.Action) terraform.RunID {
	if slices.Contains(a.Targets, simAddresses.Instance.For(static)) {
		w.violate("a run targets the static node")
	}
	if !slices.ContainsFunc(a.Targets, func(t terraform.Address) bool { return t != "provisioner" }) {
		w.violate("a run targets no instance")
	}
	for name := range a.Remove {
		if w.nodes[name].started() {
			w.violate("a run is queued to destroy %s, which has a job", name)
		}
	}
	run := &simRun{Action: a, id: terraform.RunID(fmt.Sprint("run-", len(w.runs)+1)), status: terraform.Pending}
	w.runs = append(w.runs, run)
	return run.id
}

// advanceRun starts or ends the run at the head. If cause is set, the cloud fails
// the victim with it.
func (w *world) advanceRun(victim hostlist.Name, cause *fault.Cause, taint bool) {
	run := w.activeRun()
	switch {
	case run == nil || run.status == terraform.Pending && w.locked:
		return
	case run.status == terraform.Pending:
		run.status = "applying"
		return
	}
	run.report = terraform.Report{Created: hostlist.Set{}, Destroyed: hostlist.Set{}, Failed: map[hostlist.Name]*fault.Cause{}}
	for _, name := range simNames {
		if !slices.Contains(run.Targets, simAddresses.Instance.For(name)) {
			continue
		}
		machine, wanted := w.vms[name], run.Pool.Has(name)
		fresh := &simVM{booted: w.now, version: terraform.StateVersion(run.id), forgotten: w.forgottenRuns >= slices.Index(w.runs, run)+1}
		switch {
		case wanted && machine != nil && !machine.tainted || !wanted && machine == nil:
		case name == victim && cause != nil:
			if run.report.Failed[name] = cause; wanted && taint {
				fresh.tainted, w.vms[name] = true, fresh
			}
		case wanted:
			w.vms[name] = fresh
			run.report.Created.Add(name)
		default:
			w.destroyVM(name)
			run.report.Destroyed.Add(name)
		}
	}
	switch {
	case len(run.report.Failed) > 0:
		run.status = terraform.Errored
	case len(run.report.Created)+len(run.report.Destroyed) > 0:
		run.status = terraform.Applied
	default:
		run.status = terraform.NoChanges
	}
}

func (w *world) destroyVM(name hostlist.Name) {
	// docs/limits.md explains when a VM can be forgotten.
	if w.nodes[name].started() && !w.vms[name].forgotten {
		w.violate("%s is destroyed under its job", name)
	}
	delete(w.vms, name)
}

func (w *world) inventory() terraform.Inventory {
	inventory := terraform.Inventory{Addresses: simAddresses, VMs: hostlist.Set{}, Versions: map[hostlist.Name]terraform.StateVersion{}}
	for name, machine := range w.vms {
		inventory.VMs.Add(name)
		inventory.Versions[name] = machine.version
	}
	return inventory
}

func (w *world) sight(mark terraform.Mark) terraform.RunState {
	var seen terraform.RunState
	active := w.activeRun()
	i := slices.IndexFunc(w.runs, func(r *simRun) bool { return r.Mark == mark })
	if i >= 0 {
		seen = terraform.RunState{ID: w.runs[i].id, Status: w.runs[i].status}
	}
	if seen.Status.Queued() && (w.locked || active != nil && active.Mark != mark) {
		seen.Blocker = terraform.Blocker{Kind: terraform.Locked}
	}
	return seen
}

func (w *world) report(mark terraform.Mark) (terraform.Report, error) {
	if w.proxy {
		return terraform.Report{}, fault.New(fault.Forbidden, "hidden")
	}
	return w.runs[slices.IndexFunc(w.runs, func(r *simRun) bool { return r.Mark == mark })].report, nil
}
