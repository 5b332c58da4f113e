package slurm

import (
	"cmp"
	"context"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Controller is a SlurmctldHost.
type Controller struct {
	Name    string // of its machine, or of several that take turns at one address, with commas
	Address string // where it listens: a name or an address
}

func parseController(value string) Controller {
	name, address, _ := strings.Cut(strings.TrimSuffix(value, ")"), "(")
	return Controller{Name: name, Address: cmp.Or(address, name)}
}

func (c Controller) runsOn(host string) bool {
	short := func(name string) string { name, _, _ = strings.Cut(name, "."); return name }
	return slices.ContainsFunc(strings.Split(c.Name, ","), func(name string) bool {
		return name == "localhost" || strings.EqualFold(short(name), short(host))
	})
}

// RunsElsewhere reports whether slurm.conf names other machines than this one as the controllers.
func (c *Conf) RunsElsewhere() bool {
	host, err := os.Hostname()
	isHere := func(controller Controller) bool { return controller.runsOn(host) }
	return c != nil && err == nil && len(c.Controllers) > 0 && !slices.ContainsFunc(c.Controllers, isHere)
}

// Listens reports whether a slurmctld accepts connections. It tells a slow one
// from one that is not running, which Slurm's commands take ten seconds to do.
func (c *Client) Listens() bool {
	return slices.ContainsFunc(c.conf.Controllers, func(controller Controller) bool {
		address := net.JoinHostPort(controller.Address, strconv.Itoa(c.conf.SlurmctldPort))
		conn, err := net.DialTimeout("tcp", address, 500*time.Millisecond)
		return err == nil && conn.Close() == nil || os.IsTimeout(err)
	})
}

// InCharge returns the controller that is in charge, and whether that is the given host, which
// must be this machine. It is the primary, unless a backup answers for the cluster. With an
// error, Slurm does not answer, and the primary is returned.
//
// A lone controller and a primary that listens are in charge without a question. That matters, because
// scontrol ping waits ten seconds for a backup that lacks the primary's state.
func (c *Client) InCharge(ctx context.Context, host string) (controller string, self bool, err error) {
	if c.conf == nil || len(c.conf.Controllers) < 2 {
		return host, true, nil
	}
	chief, patience := c.conf.Controllers[0], commandTimeout
	if chief.runsOn(host) {
		if listensHere(ctx, chief.Address, c.conf.SlurmctldPort) {
			return chief.Name, true, nil
		}
		patience = backupPatience
	}
	// A backup that only stands by is UP too, but does not answer this. The ping comes
	// second, so that it sees a primary that has returned meanwhile.
	_, err = c.runWithin(ctx, patience, "sinfo", "--noheader", "--local", "--format=%R")
	if err == nil {
		out, _ := c.run(ctx, "scontrol", "ping") // it fails if any controller is down
		if m := firstUp.FindStringSubmatch(out); m != nil {
			chief = Controller{Name: m[1]}
		}
	}
	return chief.Name, chief.runsOn(host), err
}

// backupPatience is how long a primary whose slurmctld is down waits for a backup to answer in its place.
const backupPatience = 2 * time.Second

var firstUp = regexp.MustCompile(`Slurmctld\(\w+\) at (\S+) is UP`)

// listensHere asks the kernel whether this machine listens at the host and port. A trial
// connection would leave an error in slurmctld's log each time.
func listensHere(ctx context.Context, host string, port int) bool {
	const listen = 0x0A
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	// A machine may lack either table.
	ipv4, _ := proc.NetTCP()  //nolint:staticcheck // its successor is raw netlink
	ipv6, _ := proc.NetTCP6() //nolint:staticcheck // likewise
	for _, socket := range slices.Concat(ipv4, ipv6) {
		if socket.St != listen || socket.LocalPort != uint64(port) {
			continue
		}
		if socket.LocalAddr.IsUnspecified() {
			return true
		}
		addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
		if slices.ContainsFunc(addresses, socket.LocalAddr.Equal) {
			return true
		}
	}
	return false
}
