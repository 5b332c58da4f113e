package lab

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is a daemon of the lab.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// As returns the attributes that run a process as the user.
func As(u *user.User) *syscall.SysProcAttr {
	uid, _ := strconv.ParseUint(u.Uid, 10, 32)
	gid, _ := strconv.ParseUint(u.Gid, 10, 32)
	if int(uid) == os.Getuid() {
		return &syscall.SysProcAttr{}
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}

// give makes a file the Slurm user's.
func (l *Lab) give(path string) error {
	if c := As(l.Opts.User).Credential; c != nil {
		return os.Chown(path, int(c.Uid), int(c.Gid))
	}
	return nil
}

func (l *Lab) daemon(program string, args ...string) (*process, error) {
	path, err := Find(program)
	if err != nil {
		return nil, err
	}
	return l.spawn(l.Command(context.Background(), path, args...))
}

func (l *Lab) spawn(cmd *exec.Cmd) (*process, error) {
	cmd.SysProcAttr = As(l.Opts.User)
	// Ctrl-C is for the lab to handle, and a crash of the lab takes the daemon along.
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) signal(s syscall.Signal) {
	if p != nil {
		_ = p.cmd.Process.Signal(s)
		<-p.exited
	}
}

func (p *process) kill() { p.signal(syscall.SIGKILL) }

// processes returns the command line of each process that the lab has started, however indirectly, by its id.
// It looks twice, because a hook can start the follower and end between the listing of /proc and the reading.
func (l *Lab) processes(wanted func(cmdline string) bool) map[int]string {
	found, seen := map[int]string{}, map[int]bool{os.Getpid(): true}
	for range 2 {
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil || seen[pid] {
				continue
			}
			args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
			cmdline := strings.ReplaceAll(string(args), "\x00", " ")
			if wanted(cmdline) && l.started("/proc/"+entry.Name(), cmdline) {
				found[pid] = cmdline
			}
			seen[pid] = cmdline != "" // it is empty during an exec
		}
	}
	return found
}

// started reports whether the process has the lab's SLURM_CONF or, if it has overwritten its environment,
// works in the lab's folder.
func (l *Lab) started(procDir, cmdline string) bool {
	environ, _ := os.ReadFile(procDir + "/environ")
	cwd, _ := os.Readlink(procDir + "/cwd")
	return bytes.Contains(environ, []byte("SLURM_CONF="+l.Path("etc/slurm.conf")+"\x00")) ||
		strings.HasPrefix(cmdline, "slurm") && strings.HasPrefix(cwd, l.Dir+"/")
}

// Agents returns the ids of the lab's hooks and followers whose command lines
// hold the words.
func (l *Lab) Agents(words string) []int {
	return slices.Collect(maps.Keys(l.processes(func(cmdline string) bool {
		program, _, _ := strings.Cut(cmdline, " ")
		return strings.HasPrefix(filepath.Base(program), "slurm-tfe") && strings.Contains(cmdline, words)
	})))
}

// SignalFollower signals the lab's follower, and reports whether there was one.
func (l *Lab) SignalFollower(s syscall.Signal) bool {
	pids := l.Agents("--follower")
	for _, pid := range pids {
		_ = syscall.Kill(pid, s)
	}
	return len(pids) > 0
}

func (l *Lab) killStragglers() error {
	var left map[int]string
	if !Await(context.Background(), 10*time.Second, func() bool {
		left = l.processes(func(string) bool { return true })
		for pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(left) == 0
	}) {
		return fmt.Errorf("processes outlive the lab: %v", left)
	}
	return nil
}

const portsPerLab = 100

// A portBlock is a lab's ports. Most are bound only later, so the block lies
// below the kernel's own range, and a listener on its first port claims it.
type portBlock struct {
	first int
	claim net.Listener
}

func reservePorts() (*portBlock, error) {
	for range 200 {
		first := 12000 + portsPerLab*rand.IntN(200)
		if claim, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first)); err == nil {
			return &portBlock{first, claim}, nil
		}
	}
	return nil, errors.New("no block of ports is free")
}

func (b *portBlock) release() { _ = b.claim.Close() }

// listening reports whether a daemon has bound the port, without disturbing it.
func listening(addr string, port int) bool {
	table, _ := os.ReadFile("/proc/net/tcp")
	ip := binary.NativeEndian.Uint32(net.ParseIP(addr).To4())
	return bytes.Contains(table, fmt.Appendf(nil, "%08X:%04X 00000000:0000 0A", ip, port))
}
