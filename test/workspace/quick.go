package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Quick is an engine that mimics what OpenTofu does with the lab's module. The
// scenarios that run on both engines keep it honest.
type Quick struct {
	state    map[string]Resource
	triggers map[string]string // what replaces each resource when it changes
	serial   int
}

// Apply implements Engine.
func (q *Quick) Apply(_ context.Context, job Job) (Result, error) {
	if q.state == nil {
		q.state, q.triggers = map[string]Resource{}, map[string]string{}
	}
	run := quickRun{Quick: q, Job: job}
	if job.Broken {
		run.diagnose("", "Unsupported argument", `An argument named "flavour" is not expected here.`)
	} else {
		run.converge()
	}
	run.Resources = maps.Clone(q.state)
	return run.Result, nil
}

type quickRun struct {
	*Quick
	Job
	Result
}

func (r *quickRun) converge() {
	shape := r.Shape
	all := slices.Concat(shape.Static, shape.Pool)
	for _, name := range all {
		r.shared(fmt.Sprintf("module.%s.terraform_data.ports[%q]", shape.Module, name))
	}
	r.shared(fmt.Sprintf("module.%s.terraform_data.volumes[%q]", shape.Module, "home"))

	wanted := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return !slices.Contains(shape.Static, name) && !slices.Contains(r.Pool, name)
	})
	provisions := len(r.Targets) == 0 || slices.Contains(r.Targets, shape.Provisioner())
	// The provisioner depends on every instance, unless a target narrows that.
	narrowed := slices.ContainsFunc(r.Targets, func(t string) bool { _, ok := shape.instanceName(t); return ok })

	provisioner, inventory := fmt.Sprintf("%s[%q]", shape.Provisioner(), shape.Static[0]), strings.Join(wanted, ",")
	// OpenTofu plans the other instances in any case, but applies their changes
	// only on the way to a change of the provisioner.
	all = slices.DeleteFunc(all, func(name string) bool {
		pulledIn := provisions && !narrowed && r.outdated(provisioner, inventory)
		return len(r.Targets) > 0 && !pulledIn && !slices.Contains(r.Targets, shape.Instance(name))
	})
	if provisions && r.outdated(provisioner, inventory) {
		r.destroy(provisioner, "")
	}
	for _, name := range all {
		address, flavor := shape.Instance(name), ""
		if slices.Contains(shape.Static, name) {
			flavor = fmt.Sprint(r.Commit)
		}
		want := slices.Contains(wanted, name)
		if !want || r.outdated(address, flavor) {
			r.destroy(address, Destroy(name))
		}
		if want {
			r.create(address, flavor, Create(name))
		}
	}
	if provisions && !r.Failed {
		r.create(provisioner, inventory, Provision)
	}
}

func (r *quickRun) shared(address string) {
	if _, exists := r.state[address]; !exists {
		r.state[address] = Resource{ID: address}
	}
}

func (r *quickRun) outdated(address, trigger string) bool {
	return r.state[address].Tainted || r.triggers[address] != trigger
}

func (r *quickRun) create(address, trigger string, op Operation) {
	if _, exists := r.state[address]; exists {
		return
	}
	r.serial++
	failure, fails := r.Errors[op]
	if !fails || failure.Tainted || op == Provision {
		r.state[address], r.triggers[address] = Resource{ID: fmt.Sprint("id-", r.serial), Tainted: fails}, trigger
	}
	r.finish(address, "create", op)
}

func (r *quickRun) destroy(address string, op Operation) {
	resource, exists := r.state[address]
	if !exists {
		return
	}
	if resource.Tainted {
		op = ""
	}
	if _, fails := r.Errors[op]; !fails {
		delete(r.state, address)
	}
	r.finish(address, "delete", op)
}

func (r *quickRun) finish(address, action string, op Operation) {
	r.Changed = true
	var line logLine
	line.Type, line.Hook.Action, line.Hook.Resource.Address = "apply_complete", action, address
	failure, fails := r.Errors[op]
	if fails {
		line.Type = "apply_errored"
	}
	r.print(line)
	if fails {
		r.diagnose(address, failure.Message, "")
	}
}

func (r *quickRun) diagnose(address, summary, detail string) {
	r.Failed = true
	r.print(logLine{Type: "diagnostic", Diagnostic: diagnostic{Severity: "error", Summary: summary, Detail: detail, Address: address}})
}

func (r *quickRun) print(line logLine) {
	data, _ := json.Marshal(line)
	r.Log = append(r.Log, string(data))
}

type logLine struct {
	Type string `json:"type"`
	Hook struct {
		Action   string `json:"action"`
		Resource struct {
			Address string `json:"addr"`
		} `json:"resource"`
	} `json:"hook,omitzero"`
	Diagnostic diagnostic `json:"diagnostic,omitzero"`
}

type diagnostic struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	Address  string `json:"address,omitempty"`
}
