package packaging

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/test/need"
)

// A machine is a throwaway controller: an overlay on this machine's files, with
// mounts, processes and a loopback of its own. The release is in its /dist.
type machine struct {
	t   *testing.T
	pid int // of its first process, with which all else ends
}

// overlay runs in the new namespaces, and makes the machine's files in ./root.
const overlay = `
mount --make-rprivate /
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
for dir in etc/slurm var/log/slurm var/spool/slurm; do
	mkdir -p root/$dir
	mount -t tmpfs -o mode=755 tmpfs root/$dir
done
mkdir -p root/dist
mount --bind -o ro "$2" root/dist
`

// Puppet manages services only where process 1 is called systemd.
const enterOverlay = `
for dir in dev run tmp; do
	mount -t tmpfs -o mode=755 tmpfs root/$dir
done
chmod 1777 root/tmp
for device in null zero random urandom; do
	touch root/dev/$device
	mount --bind /dev/$device root/dev/$device
done
mount -t proc proc root/proc
mkdir -p root/sys/block
exec chroot root sh -ec 'printf systemd >/proc/1/comm; echo ready; read -r end'
`

const addSlurmUser = `id slurm || useradd --system --user-group slurm
	chown slurm: /etc/slurm /var/log/slurm /var/spool/slurm`

// No systemd runs in a machine. The real systemctl enables and disables, which
// takes only files, and this script keeps note of what would be running.
const systemctl = `#!/bin/sh
for unit; do :; done
active=/run/systemd/system/$unit.active
case " $* " in
*" daemon-reload "* | *" show "*) ;;
*" start "*) systemctl.real --root=/ list-unit-files "$unit" >/dev/null && touch "$active" ;;
*" restart "*) echo started >>"$active" ;;
*" try-restart "*) [ ! -e "$active" ] || echo started >>"$active" ;;
*" stop "*) for unit; do rm -f "/run/systemd/system/$unit.active"; done ;;
*" is-active "*) [ -e "$active" ] ;;
*) exec systemctl.real --root=/ "$@" ;;
esac
`

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := startMachine(t, enterOverlay)
	m.sh(addSlurmUser + `
		mkdir -p /run/systemd/system
		mv /usr/bin/systemctl /usr/bin/systemctl.real
		rm -f /etc/resolv.conf`)
	m.write("/usr/bin/systemctl", systemctl)
	m.sh("chmod +x /usr/bin/systemctl")
	return m
}

// startMachine runs the script once the machine's files are made. It must print "ready", and then wait.
func startMachine(t *testing.T, script string, args ...string) *machine {
	t.Helper()
	need.Root(t)
	need.Programs(t, "nsenter", "systemctl", "useradd")
	cmd := shell(t.Context(), "/", overlay+script, append([]string{t.TempDir(), dist(t)}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
	}
	_, err := cmd.StdinPipe() // if the tests crash, it closes, and the machine ends
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewReader(stdout)
	if line, _ := lines.ReadString('\n'); line != "ready\n" {
		_ = cmd.Process.Kill()
		rest, _ := io.ReadAll(lines)
		t.Fatalf("cannot make a machine: %s%s", line, rest)
	}
	return &machine{t: t, pid: cmd.Process.Pid}
}

func (m *machine) command(script string, args ...string) *exec.Cmd {
	enter := []string{
		"--target", fmt.Sprint(m.pid), "--mount", "--pid", "--net", "--root", "--wd", "sh", "-ec", script, "sh",
	}
	cmd := exec.CommandContext(m.t.Context(), "nsenter", append(enter, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/root", "LC_ALL=C.UTF-8"}
	return cmd
}

// sh runs a script that must succeed, and returns all that it printed.
func (m *machine) sh(script string, args ...string) string {
	m.t.Helper()
	return output(m.t, m.command(script, args...))
}

func (m *machine) write(path, content string) {
	m.t.Helper()
	cmd := m.command(`mkdir -p "${1%/*}"; cat >"$1"`, path)
	cmd.Stdin = strings.NewReader(content)
	output(m.t, cmd)
}

// lacks checks that no file matches any of the patterns.
func (m *machine) lacks(patterns ...string) {
	m.t.Helper()
	equal(m.t, "files that should be gone", m.sh("ls -d "+strings.Join(patterns, " ")+" 2>/dev/null || :"), "")
}

// hasOnlyAHarmlessProlog checks that our programs are gone, but that a line left in slurm.conf would hold no job.
func (m *machine) hasOnlyAHarmlessProlog() {
	m.t.Helper()
	equal(m.t, "our programs", m.sh("ls -A /usr/bin | grep slurm-tfe"), "slurm-tfe-prolog")
	m.sh("setpriv --reuid slurm --clear-groups env -i " + prolog)
}

// timerIs checks the timer's link, where doctor looks for it, and whether it runs.
func (m *machine) timerIs(want string) {
	m.t.Helper()
	equal(m.t, "the timer",
		m.sh(`[ -L "/etc/systemd/system/timers.target.wants/$1" ] && printf enabled || printf disabled
		systemctl is-active "$1" && echo , running || echo , stopped`, timer), want)
}

// followerStarts checks how often the follower's service was started since it was last stopped.
func (m *machine) followerStarts(want string) {
	m.t.Helper()
	equal(m.t, "the follower's starts", m.sh(`cat "/run/systemd/system/$1.active" 2>/dev/null | wc -l`, follower), want)
}

// serve serves the release on the machine's loopback.
func (m *machine) serve() (server *httptest.Server) {
	m.t.Helper()
	files := http.FileServer(http.Dir(dist(m.t)))
	m.onLoopback(func() { server = httptest.NewServer(files) })
	m.t.Cleanup(server.Close)
	return server
}

// onLoopback calls listen in the machine's network. The thread must come back, and live on: if it is the main one,
// /proc/net shows its network, and if it ends, so does each daemon that it has started for a lab.
func (m *machine) onLoopback(listen func()) {
	m.t.Helper()
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	must(m.t, err)
	defer home.Close()
	err = enterNetwork(fmt.Sprintf("/proc/%d/ns/net", m.pid))
	if err == nil {
		listen()
	}
	must(m.t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
	must(m.t, err)
}

// enterNetwork moves the thread into a network namespace, and brings its loopback up.
func enterNetwork(namespace string) error {
	ns, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer ns.Close()
	if err := unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	lo, _ := unix.NewIfreq("lo") // only a long name fails
	lo.SetUint16(unix.IFF_UP)
	// Slurm resolves no address, not even 127.0.0.1, on a host that has only that one.
	second, _ := unix.NewIfreq("lo:1")
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo),
		second.SetInet4Addr([]byte{127, 0, 0, 2}), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, second))
}
