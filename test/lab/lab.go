// Package lab runs a whole cluster on loopback: a real slurmctld, a real slurmd
// for each VM, and a stand-in for the workspace. It needs no root and no munge,
// and has its own SLURM_CONF, so it never reaches a real cluster.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// Options describes a lab. The zero value, with BinDir, is a small quick one.
type Options struct {
	BinDir string // holds the four programs

	Nodes    string            // hostlist of the cloud nodes; default node[1-4]
	Static   string            // hostlist of the nodes in SuspendExcNodes, which always have VMs
	Unbuilt  string            // hostlist of nodes that Slurm has and main.tf lacks
	Stuck    string            // hostlist of nodes whose slurmd does not start, until VMs.Boot
	Weights  map[string]int    // of the nodes that have another than 1
	CPUs     int               // of each node; default 1
	Hardware map[string]string // more words for some nodes' lines, such as Features=fast
	Conf     []string          // more lines for slurm.conf
	Settings map[string]string
	NoHooks  bool        // Slurm calls /bin/true in their place
	User     *user.User  // runs Slurm; default: whoever runs the lab
	Backup   BackupState // if set, slurm.conf names a backup controller, for StartBackup

	Proxy     bool // the settings name the strict proxy, and by default turn the guard off
	Tofu      bool // OpenTofu is the engine
	Workspace workspace.Options
	BootTime  time.Duration
	// OwnUptime gives each VM an uptime that starts as it is built, so that Slurm rejects one that
	// is older than its request. It needs Linux's time namespaces. Otherwise each start of slurmd is a fresh boot.
	OwnUptime bool
}

// Lab is a running lab.
type Lab struct {
	Addr      string // of the controller and every node
	Dir       string
	Version   string // of Slurm, such as 22.05
	Workspace *workspace.Server
	VMs       *VMs
	Opts      Options

	nodes     []string // all that Slurm has
	ports     *portBlock
	slurmctld *process
	backup    *process
}

// Start starts a lab in a new temporary folder.
func Start(ctx context.Context, opts Options) (l *Lab, err error) {
	opts.Nodes = cmp.Or(opts.Nodes, "node[1-4]")
	if opts.User == nil {
		opts.User, err = user.Current()
		if err != nil {
			return nil, err
		}
	}
	l = &Lab{Opts: opts, nodes: slices.Concat(names(opts.Nodes), names(opts.Static), names(opts.Unbuilt))}
	l.Dir, err = os.MkdirTemp("", "slurm-tfe-lab-")
	if err != nil {
		return nil, err
	}
	l.VMs = newVMs(l)
	l.VMs.Stick(opts.Stuck)
	if err := l.start(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context) (err error) {
	l.Addr, err = hostAddress(ctx)
	if err != nil {
		return err
	}
	l.ports, err = reservePorts()
	if err != nil {
		return err
	}
	for _, dir := range []string{"", "etc", "state", "log", "spool", "run", "jobs"} {
		path := l.Path(dir)
		if err := errors.Join(os.MkdirAll(path, 0o755), os.Chmod(path, 0o755), l.give(path)); err != nil {
			return err
		}
	}
	if err := l.WriteFile("etc/slurm.conf", l.slurmConf()); err != nil {
		return err
	}
	if err := l.checkUptime(ctx); err != nil {
		return err
	}
	l.Version, err = l.slurmVersion(ctx)
	if err != nil {
		return err
	}
	if err := l.WriteFile("etc/cgroup.conf", l.cgroupConf()); err != nil {
		return err
	}

	opts := l.Opts.Workspace
	opts.Shape.Static = append([]string{"mgmt1", "login1"}, names(l.Opts.Static)...)
	opts.Shape.Pool, opts.OnVMs = names(l.Opts.Nodes), l.VMs.sync
	opts.RunTime = cmp.Or(opts.RunTime, 300*time.Millisecond)
	if l.Opts.Tofu {
		opts.Engine = &workspace.Tofu{Dir: l.Path("tofu")}
	}
	l.Workspace, err = workspace.Start(opts)
	if err != nil {
		return err
	}
	// As on a Magic Castle controller, the token and the workspace are in env.secrets.
	secrets := fmt.Sprintf("export TFE_TOKEN=%s\nexport TFE_WORKSPACE=%s\nexport TFE_VAR_POOL=pool\n",
		workspace.Token, workspace.ID)
	if l.Opts.Proxy {
		secrets += "export TFE_PROXY_URL=" + l.Workspace.ProxyURL() + "\n"
	}
	if err := errors.Join(
		l.WriteFile("etc/env.secrets", secrets), os.Chmod(l.Path("etc/env.secrets"), 0o600), l.Configure(nil),
	); err != nil {
		return err
	}
	if err := l.StartSlurmctld(ctx); err != nil {
		return err
	}
	l.VMs.start()
	return nil
}

// Configure changes some settings in slurm-tfe.yaml.
func (l *Lab) Configure(changes map[string]string) error {
	bin, err := SlurmBinDir()
	if err != nil {
		return err
	}
	settings := map[string]string{
		"api_url": l.Workspace.APIURL(), "poll_interval": "200ms", "log_level": "debug", "slurm_bin_dir": bin,
		"ssh_port": fmt.Sprint(l.SSHPort()), "hiera_files": l.Path("etc/*.eyaml"),
	}
	if l.Opts.Proxy {
		settings["plan_guard"] = "off"
	}
	maps.Copy(settings, l.Opts.Settings)
	maps.Copy(settings, changes)
	l.Opts.Settings = settings
	var yaml strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&yaml, "%s: %s\n", key, settings[key])
	}
	return l.WriteFile("etc/slurm-tfe.yaml", yaml.String())
}

// Path returns the path of a file in the lab.
func (l *Lab) Path(name string) string { return filepath.Join(l.Dir, name) }

// SSHPort returns the port that the settings give for the nodes' SSH servers.
// Nothing listens there unless a test does.
func (l *Lab) SSHPort() int { return l.ports.first + 2 }

// WriteFile writes a file in the lab, atomically, for the Slurm user.
func (l *Lab) WriteFile(name, content string) error {
	temporary := l.Path(name + ".new")
	if err := errors.Join(os.WriteFile(temporary, []byte(content), 0o644), l.give(temporary)); err != nil {
		return err
	}
	return os.Rename(temporary, l.Path(name))
}

// ReadFile returns a file of the lab, or nothing if it cannot be read.
func (l *Lab) ReadFile(name string) string {
	data, _ := os.ReadFile(l.Path(name))
	return string(data)
}

// Log returns slurm_resume.log.
func (l *Lab) Log() string { return l.ReadFile("log/slurm_resume.log") }

// Close ends every process of the lab, and removes its files.
func (l *Lab) Close() error {
	l.slurmctld.kill()
	l.backup.kill()
	l.VMs.close()
	err := l.killStragglers()
	if l.Workspace != nil {
		l.Workspace.Close()
	}
	if l.ports != nil {
		l.ports.release()
	}
	return errors.Join(err, os.RemoveAll(l.Dir))
}

func names(list string) []string {
	set, _ := hostlist.Expand(list)
	var out []string
	for _, name := range set.Sorted() {
		out = append(out, string(name))
	}
	return out
}

// Await polls until done is true, and reports whether it became so in time.
func Await(ctx context.Context, limit time.Duration, done func() bool) bool {
	const shortest, longest = 20 * time.Millisecond, 250 * time.Millisecond
	for start := time.Now(); !done(); time.Sleep(min(max(time.Since(start)/10, shortest), longest)) {
		if ctx.Err() != nil || time.Since(start) > limit {
			return false
		}
	}
	return true
}
