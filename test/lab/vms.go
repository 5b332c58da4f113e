package lab

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// VMs runs a slurmd for each VM of the workspace that is a Slurm node.
type VMs struct {
	lab *Lab

	mu      sync.Mutex
	started bool
	vms     map[string]*vm
	stuck   map[string]bool
}

type vm struct {
	id     string
	built  time.Time
	slurmd *process
	old    bool // its slurmd reports this machine's boot, which is older than any request
}

func newVMs(l *Lab) *VMs { return &VMs{lab: l, vms: map[string]*vm{}, stuck: map[string]bool{}} }

// Stick keeps slurmd from starting on the nodes' VMs, until Boot.
func (v *VMs) Stick(list string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names(list) {
		v.stuck[name] = true
	}
}

// Boot starts or restarts slurmd on the nodes' VMs, and lets their next VMs boot.
func (v *VMs) Boot(list string) {
	time.Sleep(untilNextSecond())
	v.mu.Lock()
	defer v.mu.Unlock()
	machines := map[string]*vm{}
	for _, name := range names(list) {
		delete(v.stuck, name)
		if machine := v.vms[name]; machine != nil {
			machines[name] = machine
		}
	}
	v.boot(machines)
}

// Age makes a node's VM one that booted long ago, whenever its slurmd starts. Other
// VMs report a fresh boot each time, as those on Incus do.
func (v *VMs) Age(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.vms[name].old = true
}

// untilNextSecond is the least time that a boot takes. Slurm counts in whole seconds,
// and can date a boot one second too early. If slurmd starts in the same second as
// Slurm asked for the node, Slurm may take it for the old VM, and wait for ever.
func untilNextSecond() time.Duration {
	return time.Until(time.Now().Truncate(time.Second).Add(time.Second))
}

// Crash kills slurmd on a node's VM.
func (v *VMs) Crash(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.vms[name].slurmd.kill()
}

// boot starts slurmd on those of the machines that still exist, and are not stuck.
func (v *VMs) boot(machines map[string]*vm) {
	nodes := slices.DeleteFunc(slices.Collect(maps.Keys(machines)), func(name string) bool {
		return v.stuck[name] || v.vms[name] != machines[name]
	})
	if !v.started || len(nodes) == 0 {
		return
	}
	if v.lab.Version != "22.05" { // later versions forget a cloud node's address as they power it down
		addrs := slices.Repeat([]string{v.lab.Addr}, len(nodes))
		_, _ = v.lab.Slurm(context.Background(), "scontrol", "update",
			"nodename="+strings.Join(nodes, ","), "nodeaddr="+strings.Join(addrs, ","))
	}
	for _, name := range nodes {
		v.startSlurmd(name, machines[name])
	}
}

func (v *VMs) startSlurmd(name string, machine *vm) {
	machine.slurmd.kill()
	spool := v.lab.Path("spool/" + name)
	_ = os.RemoveAll(spool)
	_ = os.Mkdir(spool, 0o755)
	_ = v.lab.give(spool)
	args := []string{"-D", "-f", v.lab.Path("etc/slurm.conf"), "-N", name}
	if stepd := unpacked("bin/slurmstepd"); stepd != "" {
		args = append(args, "-d", stepd)
	}
	program, _ := Find("slurmd")
	switch {
	case machine.old:
	case v.lab.Opts.OwnUptime:
		program, args = "unshare", slices.Concat(v.lab.bootedAt(machine.built), []string{program}, args)
	default:
		args = append(args, "-b")
	}
	machine.slurmd, _ = v.lab.daemon(program, args...) // a failure shows as a node that never joins
}

// start boots the VMs that existed before Slurm did.
func (v *VMs) start() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.started = true
	v.boot(v.vms)
}

func (v *VMs) sync(ids map[string]string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for name, machine := range v.vms {
		if ids[name] != machine.id {
			machine.slurmd.kill()
			delete(v.vms, name)
		}
	}
	built := map[string]*vm{}
	for name, id := range ids {
		if v.vms[name] == nil && slices.Contains(v.lab.nodes, name) {
			built[name] = &vm{id: id, built: time.Now()}
		}
	}
	maps.Copy(v.vms, built)
	if v.started {
		time.AfterFunc(max(v.lab.Opts.BootTime, untilNextSecond()), func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.boot(built)
		})
	}
}

func (v *VMs) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.started = false
	for _, machine := range v.vms {
		machine.slurmd.kill()
	}
}
