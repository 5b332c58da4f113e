package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Find returns the path of a program, which for a daemon may be in an sbin that
// an ordinary user's PATH lacks.
func Find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		if path, err := exec.LookPath("/usr/sbin/" + program); err == nil {
			return path, nil
		}
	}
	return path, err
}

// SlurmBinDir returns the folder of Slurm's commands.
func SlurmBinDir() (string, error) {
	sinfo, err := Find("sinfo")
	return filepath.Dir(sinfo), err
}

// unpacked returns a path in the Slurm that scripts/unpack-slurm has made, or
// nothing if the lab uses an installed one.
func unpacked(path string) string {
	sinfo, _ := Find("sinfo")
	sinfo, _ = filepath.EvalSymlinks(sinfo)
	root := filepath.Join(sinfo, "../..")
	if _, err := os.Stat(filepath.Join(root, "lib/slurm-wlm")); err != nil {
		return ""
	}
	return filepath.Join(root, path)
}

// PluginConf returns the line of slurm.conf without which no command of an unpacked
// Slurm starts. An installed one needs none.
func PluginConf() string {
	if plugins := unpacked("lib/slurm-wlm"); plugins != "" {
		return "PluginDir=" + plugins
	}
	return ""
}

// hostAddress returns the address that Slurm's daemons bind, which is that of the
// machine's name. They take any request, so it must be on loopback.
func hostAddress(ctx context.Context) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	if len(addrs) == 0 || !addrs[0].IsLoopback() {
		return "", fmt.Errorf(
			"the lab needs this machine's name to resolve to loopback: put \"127.0.1.1 %s\" first in /etc/hosts", host)
	}
	return addrs[0].Unmap().String(), nil
}

var release = regexp.MustCompile(`\d+\.\d+`)

// slurmVersion returns the version of Slurm. If $LAB_SLURM_VERSION names one, the
// commands and both daemons must have it, so that no run passes on another Slurm
// than it claims.
func (l *Lab) slurmVersion(ctx context.Context) (version string, err error) {
	want := os.Getenv("LAB_SLURM_VERSION")
	for _, program := range []string{"sinfo", "slurmctld", "slurmd"} {
		path, err := Find(program)
		if err != nil {
			return "", err
		}
		out, err := l.Slurm(ctx, path, "-V")
		if err != nil {
			return "", err
		}
		version = release.FindString(out)
		if want != "" && version != want {
			return "", fmt.Errorf("LAB_SLURM_VERSION asks for Slurm %s, but %s is %s", want, path, out)
		}
	}
	return version, nil
}

// cgroupConf keeps slurmd from asking systemd for a cgroup, which it does not use.
func (l *Lab) cgroupConf() string {
	if l.Version == "22.05" {
		return "CgroupPlugin=cgroup/v1\n"
	}
	return "CgroupPlugin=disabled\n"
}

func (l *Lab) slurmConf() string {
	hook := func(name string) string {
		if l.Opts.NoHooks {
			return "/bin/true"
		}
		return filepath.Join(l.Opts.BinDir, name)
	}
	lines := []string{
		"ClusterName=lab", l.controllersConf(), fmt.Sprint("SlurmctldPort=", l.ports.first+1),
		"CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
		"SlurmUser=" + l.Opts.User.Username, "SlurmdUser=" + l.Opts.User.Username,
		"AuthType=auth/none", "CredType=cred/none", "ProctrackType=proctrack/pgid",
		"MailProg=/bin/true", "MpiDefault=none",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU", "SlurmdParameters=config_overrides",
		"StateSaveLocation=" + l.Path("state"), "SlurmdSpoolDir=" + l.Path("spool/%n"),
		"SlurmctldPidFile=" + l.Path("run/slurmctld.pid"), "SlurmdPidFile=" + l.Path("run/%n.pid"),
		"SlurmctldLogFile=" + l.Path("log/slurmctld.log"), "SlurmdLogFile=" + l.Path("log/slurmd-%n.log"),
		"SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1",
		"SlurmctldParameters=idle_on_node_suspend,power_save_interval=1",
		"ReturnToService=2", "PrivateData=cloud", "KillWait=1",
		"ResumeRate=0", "SuspendRate=0", "SuspendTime=600", "SuspendTimeout=2", "ResumeTimeout=300",
		"ResumeProgram=" + hook("slurm-tfe-resume"), "SuspendProgram=" + hook("slurm-tfe-suspend"),
		"ResumeFailProgram=" + hook("slurm-tfe-resume-fail"),
		PluginConf(),
	}
	if l.Opts.Static != "" {
		lines = append(lines, "SuspendExcNodes="+l.Opts.Static)
	}
	for _, name := range l.nodes {
		lines = append(lines, fmt.Sprintf(
			"NodeName=%s NodeHostname=%[1]s NodeAddr=%s Port=%d Weight=%d CPUs=%d State=CLOUD %s",
			name, l.Addr, l.SlurmdPort(name), max(l.Opts.Weights[name], 1), max(l.Opts.CPUs, 1),
			l.Opts.Hardware[name]))
	}
	lines = append(lines, "PartitionName=all Nodes=ALL Default=YES")
	return strings.Join(append(lines, l.Opts.Conf...), "\n") + "\n"
}

// SlurmdPort returns the port of a node's slurmd. In a very large lab the later
// nodes share the last port, and cannot boot.
func (l *Lab) SlurmdPort(name string) int {
	const others = 3
	return l.ports.first + min(others+slices.Index(l.nodes, name), portsPerLab-1)
}

// StartSlurmctld starts the controller, and waits until it answers.
func (l *Lab) StartSlurmctld(ctx context.Context) (err error) {
	l.slurmctld, err = l.daemon("slurmctld", "-D", "-i", "-f", l.Path("etc/slurm.conf"))
	if err != nil {
		return err
	}
	// A client that finds no listener waits long before it tries again.
	if !Await(ctx, time.Minute, func() bool {
		if !listening(l.Addr, l.ports.first+1) {
			return false
		}
		_, err := l.Slurm(ctx, "sinfo")
		return err == nil
	}) {
		return fmt.Errorf("slurmctld did not start:\n%s", l.ReadFile("log/slurmctld.log"))
	}
	return nil
}

// StopSlurmctld stops the controller, which saves its state.
func (l *Lab) StopSlurmctld() { l.slurmctld.signal(syscall.SIGTERM) }

// Env returns the environment of a command in the lab.
func (l *Lab) Env() []string {
	return []string{
		"SLURM_CONF=" + l.Path("etc/slurm.conf"),
		"PATH=" + l.Opts.BinDir + ":" + os.Getenv("PATH"),
		"HOME=" + l.Path("jobs"),
	}
}

// Command returns one of our programs or Slurm's, set up to run in the lab.
func (l *Lab) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if strings.HasPrefix(program, "slurm-tfe") {
		program = filepath.Join(l.Opts.BinDir, program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Dir = l.Env(), l.Path("jobs")
	return cmd
}

// Slurm runs one of Slurm's commands as the Slurm user, and returns its output.
func (l *Lab) Slurm(ctx context.Context, program string, args ...string) (string, error) {
	cmd := l.Command(ctx, program, args...)
	cmd.SysProcAttr = As(l.Opts.User)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %s%s", program, strings.Join(args, " "), out, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// Node returns a node's state and reason, such as "idle+cloud+drain|broken". It
// asks Slurm in its own way, so that it does not share the product's mistakes.
func (l *Lab) Node(ctx context.Context, name string) string {
	out, _ := l.Slurm(ctx, "sinfo", "-h", "-N", "-n", name, "-O", "StateComplete:|,Reason:")
	// With no accounting storage, 25.05 keeps the reason of a drain that is lifted.
	state, _, _ := strings.Cut(out, "|")
	inService := !strings.Contains(state, "drain") && !strings.HasPrefix(state, "down")
	if l.Version == "25.05" && inService {
		return state + "|none"
	}
	return out
}

// Submit submits a batch job, whose output goes to jobs/ID.out, and returns its id.
func (l *Lab) Submit(ctx context.Context, script string, args ...string) (string, error) {
	usual := []string{"--parsable", "--output=" + l.Path("jobs/%j.out"), "--wrap=" + script}
	return l.Slurm(ctx, "sbatch", append(usual, args...)...)
}

// Job returns a job's state and nodes, such as "RUNNING|node1".
func (l *Lab) Job(ctx context.Context, id string) string {
	out, _ := l.Slurm(ctx, "squeue", "-h", "-t", "all", "-j", id, "-o", "%T|%N")
	return out
}
