package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Quick is an engine that mimics what OpenTofu does with the lab's module. The
// scenarios that run on both engines keep it honest.
type Quick struct {
	state  map[string]built
	saved  []step
	serial int
}

// A spec is what the code says of a resource.
type spec struct {
	trigger string // replaces the resource when it changes
	input   int    // updates it in place
}

type built struct {
	Resource
	spec
}

// A step is one change of a plan.
type step struct {
	address, action string
	spec
	create, destroy Operation
}

// Plan implements Engine.
func (q *Quick) Plan(_ context.Context, job Job) (Result, error) {
	if q.state == nil {
		q.state = map[string]built{}
	}
	for _, address := range job.Gone {
		delete(q.state, address)
	}
	q.saved = nil
	r := quickRun{Quick: q, Job: job}
	if job.Broken {
		r.diagnose("", "Unsupported argument", `An argument named "flavour" is not expected here.`)
		return r.Result, nil
	}
	r.plan()
	var total counts
	for _, s := range q.saved {
		total.add(s.action)
		r.log(logLine{Type: "planned_change", Change: about(s.address, s.action)})
	}
	r.log(logLine{Type: "change_summary", Changes: &total})
	return r.Result, nil
}

// Apply implements Engine.
func (q *Quick) Apply(ctx context.Context, job Job) (Result, error) {
	if !job.Planned {
		if plan, err := q.Plan(ctx, job); err != nil || plan.Failed {
			return plan, err
		}
	}
	r, before := quickRun{Quick: q, Job: job}, maps.Clone(q.state)
	r.apply(ctx)
	if job.LosesState {
		q.state = before
		r.diagnose("", "Failed to save state", "Error saving state: Error uploading state: unprocessable entity")
	}
	if !r.Failed {
		r.log(logLine{Type: "change_summary", Changes: &counts{Operation: "apply"}})
	}
	r.Resources = map[string]Resource{}
	for address, b := range q.state {
		r.Resources[address] = b.Resource
	}
	return r.Result, nil
}

type quickRun struct {
	*Quick
	Job
	Result
}

// plan saves the steps, each after those that it depends on.
func (r *quickRun) plan() {
	shape := r.Shape
	all := slices.Concat(shape.Static, shape.Pool)
	wanted := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return !slices.Contains(shape.Static, name) && !slices.Contains(r.Pool, name)
	})
	builds := func(name string) bool { return slices.Contains(wanted, name) || slices.Contains(r.Standing, name) }

	r.consider(step{address: shape.Port(all[0]), spec: spec{input: r.PortCommit}}, true)
	for _, name := range all[1:] {
		r.consider(step{address: shape.Port(name)}, true)
	}
	r.consider(step{address: shape.Volume(HomeVolume), spec: spec{trigger: fmt.Sprint(r.VolumeCommit)}}, true)
	for _, name := range shape.Pool {
		r.consider(step{address: shape.Volume(name + "-scratch")}, shape.NodeVolumes && builds(name))
	}

	provisioner := step{
		address: fmt.Sprintf("%s[%q]", shape.Provisioner(), all[0]),
		spec:    spec{trigger: strings.Join(wanted, ",")},
		create:  Provision,
	}
	provisions := r.targets(shape.Provisioner())
	// The provisioner depends on every instance, unless a target narrows that.
	narrowed := slices.ContainsFunc(r.Targets, func(t string) bool { _, ok := shape.instanceName(t); return ok })
	// OpenTofu plans the other instances in any case, but applies their changes
	// only on the way to a change of the provisioner.
	pulledIn := provisions && !narrowed && r.action(provisioner, true) != ""
	for _, name := range all {
		s := step{address: shape.Instance(name), create: Create(name), destroy: Destroy(name)}
		if slices.Contains(shape.Static, name) {
			s.trigger = fmt.Sprint(r.Commit)
		}
		if pulledIn || r.targets(s.address) {
			r.consider(s, builds(name))
		}
	}
	for _, name := range shape.Pool {
		if address := shape.Attachment(name + "-scratch"); r.targets(address) {
			r.consider(step{address: address}, shape.NodeVolumes && builds(name))
		}
	}
	if provisions {
		r.consider(provisioner, true)
	}
}

func (r *quickRun) consider(s step, wanted bool) {
	if _, exists := r.state[s.address]; exists {
		r.log(logLine{Type: "refresh_start", Hook: about(s.address, "")})
		r.log(logLine{Type: "refresh_complete", Hook: about(s.address, "")})
	}
	s.action = r.action(s, wanted && !r.Destroy)
	if s.action != "" {
		r.saved = append(r.saved, s)
	}
}

func (r *quickRun) action(s step, wanted bool) string {
	switch now, exists := r.state[s.address]; {
	case !exists && wanted:
		return "create"
	case !exists:
		return ""
	case !wanted:
		return "delete"
	case now.Tainted || now.trigger != s.trigger:
		return "replace"
	case now.input != s.input:
		return "update"
	}
	return ""
}

func (r *quickRun) apply(ctx context.Context) {
	for _, s := range slices.Backward(r.saved) {
		if s.action == "delete" || s.action == "replace" {
			r.destroy(s)
		}
	}
	var hanging []step
	for _, s := range r.saved {
		now, exists := r.state[s.address]
		followsInstances := s.create == Provision || strings.Contains(s.address, ".attachments[")
		switch {
		case s.action == "update":
			r.start(s.address, "update")
			r.state[s.address] = built{now.Resource, s.spec}
			r.finish(s.address, "update", "")
		case s.action == "delete" || exists || followsInstances && (r.Failed || len(hanging) > 0):
		case r.Errors[s.create].Hangs:
			r.start(s.address, "create")
			hanging = append(hanging, s)
		default:
			r.start(s.address, "create")
			r.create(s)
		}
	}
	for _, s := range hanging {
		select {
		case <-r.Canceled:
		case <-ctx.Done():
		}
		r.create(s)
	}
}

func (r *quickRun) create(s step) {
	r.serial++
	failure, fails := r.Errors[s.create]
	if !fails || failure.Tainted || s.create == Provision {
		r.state[s.address] = built{Resource{ID: fmt.Sprint("id-", r.serial), Tainted: fails}, s.spec}
	}
	r.finish(s.address, "create", s.create)
}

func (r *quickRun) destroy(s step) {
	if r.state[s.address].Tainted {
		s.destroy = ""
	}
	r.start(s.address, "delete")
	if _, fails := r.Errors[s.destroy]; !fails {
		delete(r.state, s.address)
	}
	r.finish(s.address, "delete", s.destroy)
}

func (r *quickRun) start(address, action string) {
	r.log(logLine{Type: "apply_start", Hook: about(address, action)})
}

func (r *quickRun) finish(address, action string, op Operation) {
	failure, fails := r.Errors[op]
	if !fails {
		r.log(logLine{Type: "apply_complete", Hook: about(address, action)})
		return
	}
	r.log(logLine{Type: "apply_errored", Hook: about(address, action)})
	r.diagnose(address, failure.message(), "")
}

func (r *quickRun) diagnose(address, summary, detail string) {
	r.Failed = true
	r.log(errorLine(address, summary, detail))
}

func (r *quickRun) log(line logLine) { r.print(&r.Result, line.String()) }
