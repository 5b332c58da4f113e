// Package workspace stands in for one workspace of Terraform Cloud, and for the
// strict proxy before it, on loopback.
//
// It is strict: a request that the real service would not understand, or that
// breaks its rate limits, is recorded as a violation, which fails the test.
package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// What a client must know to reach the workspace.
const (
	ID    = "ws-LabWorkspace0001"
	Token = "LabToken0001.atlasv1.NotARealSecretButTreatedAsOne"
)

// Options describes a workspace.
type Options struct {
	Shape   Shape
	Engine  Engine        // default: Quick
	Pool    []string      // the nodes that have VMs at the start
	RunTime time.Duration // the least that a run takes: a third to plan, and the rest to apply
	Latency time.Duration // added to every request
	// OnVMs is told the id of each working VM, at the start and after every change.
	OnVMs func(map[string]string)
}

// Settings is what a person can change about the workspace.
type Settings struct {
	Token     string
	Variables []Variable
	Sets      []VariableSet
	AutoApply bool
	ReadOnly  bool // the token may not write
	LockedBy  string
	Paused    bool          // a run that is applying does not end
	ListLag   time.Duration // of the resource list
	TextLogs  bool
	NoEndMark bool   // a log that has ended has no ETX
	PlanLog   Damage // of every plan's log

	Commit, VolumeCommit, PortCommit int // see Job
	Broken                           bool
	Errors                           map[Operation]Failure
	Quota                            int      // the most pool VMs that the cloud allows; 0 for any number
	Standing                         []string // VMs that no run destroys, though it applies

	NoWorker       bool          // runs stay in plan_queued or apply_queued
	PlanOnly       bool          // new runs end after their plan, whatever it holds
	PolicyStops    bool          // a plan with changes waits for an override
	Policy         Policy        // that stops it
	DiscardPending bool          // the API can discard a pending run
	ActionLag      time.Duration // until an apply, a discard or a cancel takes effect
	ForgetRuns     bool          // a run that has ended answers 404, and is not listed

	CannotFetch bool // runs end before their plan, as when git cannot be fetched
	TaskFails   bool // runs end after their plan, as when a mandatory run task fails
	LosesState  bool // an apply cannot save its state; only the quick engine can show this

	HideLocker bool // a lock names no holder

	TeamToken    bool      // the service does not show when it expires
	TokenExpires time.Time // zero for never
	AutoDestroy  time.Time // zero for never
	Local        bool      // the execution mode, in which no run can be created
	PlainErrors  bool      // an error's body is {"errors": ["text"]}
	RepeatsRow   int       // a page of resources that starts at this row has the row before it in its place
}

// Variable is a variable of the workspace or of a set.
type Variable struct {
	Key, Value, Category string
	Description          string
	HCL, Sensitive       bool
}

// VariableSet is a set that applies to the workspace.
type VariableSet struct {
	Name      string
	Priority  bool
	Variables []Variable
}

// Server is the stand-in.
type Server struct {
	opts       Options
	api, logs  *httptest.Server
	stop       context.CancelFunc
	done       <-chan struct{}
	worker     sync.WaitGroup
	announcing sync.Mutex // keeps the calls of OnVMs in order

	mu         sync.Mutex
	settings   Settings
	runs       []*Run
	current    *Run
	states     []state
	gone       map[string]Resource // in the state, by address, but deleted in the cloud
	logReads   int
	faults     []*Fault
	requests   []Request
	violations []string
}

// A state is one version of the Terraform state.
type state struct {
	at        time.Time
	resources map[string]Resource
	changedIn map[string]int // the version that last changed each resource
}

// Start applies the shape once, and serves the workspace.
func Start(opts Options) (*Server, error) {
	opts.Engine = cmp.Or[Engine](opts.Engine, &Quick{})
	opts.Shape.Module = cmp.Or(opts.Shape.Module, "openstack")
	opts.Shape.InstanceType = cmp.Or(opts.Shape.InstanceType, "openstack_compute_instance_v2")
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{opts: opts, stop: stop, done: ctx.Done(), gone: map[string]Resource{}, settings: Settings{
		Token: Token, AutoApply: true, Errors: map[Operation]Failure{},
		Variables: []Variable{
			{Key: "pool", Value: listOf(opts.Pool), Category: "terraform", HCL: true},
			{Key: "pool", Value: "not the one", Category: "env"},
			{Key: "OS_AUTH_URL", Value: "https://cloud.example", Category: "env"},
			{Key: "OS_APPLICATION_CREDENTIAL_ID", Value: "id", Category: "env"},
			{Key: "OS_APPLICATION_CREDENTIAL_SECRET", Category: "env", Sensitive: true},
		},
	}}
	first, err := opts.Engine.Apply(ctx, Job{Shape: opts.Shape, Pool: opts.Pool})
	if err != nil || first.Failed {
		stop()
		return nil, fmt.Errorf("the first apply failed: %v: %w", first.Log, err)
	}
	s.store(first.Resources, time.Time{})
	s.announce()
	s.api, s.logs = httptest.NewServer(s.Handler()), httptest.NewServer(http.HandlerFunc(s.serveLog))
	s.worker.Go(func() { s.work(ctx) })
	return s, nil
}

// Close stops the server and its run.
func (s *Server) Close() {
	s.stop()
	s.worker.Wait()
	s.api.Close()
	s.logs.Close()
}

// APIURL returns the root of the API.
func (s *Server) APIURL() string { return s.api.URL + apiRoot }

// ProxyURL returns the root of the strict proxy.
func (s *Server) ProxyURL() string { return s.api.URL + proxyRoot }

// Shape returns what the workspace declares.
func (s *Server) Shape() Shape { return s.opts.Shape }

// Edit changes the settings, as a person would in the web page.
func (s *Server) Edit(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

// Fail makes an operation fail in the runs that apply from now on.
func (s *Server) Fail(op Operation, failure Failure) {
	s.Edit(func(s *Settings) { s.Errors[op] = failure })
}

// Repair makes an operation work again.
func (s *Server) Repair(op Operation) { s.Edit(func(s *Settings) { delete(s.Errors, op) }) }

// Pool returns the pool variable, which is the first.
func (s *Settings) Pool() *Variable { return &s.Variables[0] }

// PoolValue returns the text of the pool variable.
func (s *Server) PoolValue() (value string) {
	s.Edit(func(s *Settings) { value = s.Pool().Value })
	return value
}

// SetPool replaces the text of the pool variable.
func (s *Server) SetPool(value string) { s.Edit(func(s *Settings) { s.Pool().Value = value }) }

// Instances returns each instance in the state, the tainted ones included.
func (s *Server) Instances() map[string]Resource {
	s.mu.Lock()
	defer s.mu.Unlock()
	instances := map[string]Resource{}
	for address, r := range s.resources() {
		if name, ok := s.opts.Shape.instanceName(address); ok {
			instances[name] = r
		}
	}
	return instances
}

// ResourceID returns the id of a resource in the state, or nothing if it has none.
func (s *Server) ResourceID(address string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resources()[address].ID
}

func (s *Server) resources() map[string]Resource { return s.states[len(s.states)-1].resources }

// DeleteVM deletes a VM in the cloud's console. It stays in the state, and so in
// the resource list, until a run that targets it applies something.
func (s *Server) DeleteVM(name string) {
	address := s.opts.Shape.Instance(name)
	s.mu.Lock()
	if r, exists := s.resources()[address]; exists {
		s.gone[address] = r
	}
	s.mu.Unlock()
	s.announce()
}

// vms returns the instances that the cloud has. Its caller holds the lock.
func (s *Server) vms() map[string]Resource {
	vms := map[string]Resource{}
	for address, r := range s.resources() {
		if name, ok := s.opts.Shape.instanceName(address); ok && s.gone[address] != r {
			vms[name] = r
		}
	}
	return vms
}

// PoolVMs returns the sorted names of the cloud's VMs that are not static.
func (s *Server) PoolVMs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.poolVMs()
}

func (s *Server) poolVMs() []string {
	names := slices.Sorted(maps.Keys(s.vms()))
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(s.opts.Shape.Static, name) })
}

func (s *Server) store(resources map[string]Resource, at time.Time) {
	next := state{at: at, resources: resources, changedIn: map[string]int{}}
	for address, r := range resources {
		next.changedIn[address] = len(s.states)
		if len(s.states) > 0 && s.states[len(s.states)-1].resources[address] == r {
			next.changedIn[address] = s.states[len(s.states)-1].changedIn[address]
		}
	}
	s.states = append(s.states, next)
}

func (s *Server) announce() {
	s.announcing.Lock()
	defer s.announcing.Unlock()
	vms := map[string]string{}
	s.mu.Lock()
	for name, r := range s.vms() {
		if !r.Tainted {
			vms[name] = r.ID
		}
	}
	s.mu.Unlock()
	if s.opts.OnVMs != nil {
		s.opts.OnVMs(vms)
	}
}

// Violations returns what a client did that it should not have.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

func (s *Server) violate(format string, args ...any) {
	s.violations = append(s.violations, fmt.Sprintf(format, args...))
}

// listOf writes the names as a list that is both JSON and HCL.
func listOf(names []string) string {
	data, _ := json.Marshal(append([]string{}, names...)) // nil would be null
	return string(data)
}
