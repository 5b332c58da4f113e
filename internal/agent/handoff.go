package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
)

// A Handoff is what a caller gives the follower, always through a pipe.
type Handoff struct {
	// Config is the caller's settings, if they differ from the files', and Nodes are
	// the nodes that they are for.
	Config *config.Config `json:"config,omitempty"`
	Nodes  hostlist.Set   `json:"nodes,omitempty"`
	// Unsaved is a request that the disk would not take.
	Unsaved *journal.Request `json:"unsaved,omitempty"`
	// Question asks the follower to compare. Config is then for all the work, and for what the comparison begins.
	Question *journal.Question `json:"question,omitempty"`
	// Retire asks the follower to make way for the service.
	Retire bool `json:"retire,omitempty"`
}

// encode returns the handoffs as the follower reads them, one on each line. There is always at least one.
func encode(handoffs ...Handoff) []byte {
	if len(handoffs) == 0 {
		return encode(Handoff{})
	}
	var lines [][]byte
	for _, h := range handoffs {
		line, _ := json.Marshal(h) // none of its types can fail
		lines = append(lines, line)
	}
	return bytes.Join(lines, []byte("\n"))
}

func decode(input io.Reader) (handoffs []Handoff, err error) {
	for decoder := json.NewDecoder(input); decoder.More(); {
		var h Handoff
		if err := decoder.Decode(&h); err != nil {
			return nil, err
		}
		handoffs = append(handoffs, h)
	}
	return handoffs, nil
}

// Wake hands over to the follower, and starts one if there is none.
func Wake(store *journal.Store, slurmConf string, h Handoff) error {
	message := encode(h)
	if store.Send(message) {
		return nil
	}
	self, err := os.Executable()
	if err == nil {
		err = startFollower(self, slurmConf, message)
	}
	if err != nil { // the program may have been replaced, or lie in root's home
		err = startFollower("/proc/self/exe", slurmConf, message)
	}
	if err != nil {
		return fault.New(fault.Unknown, "cannot start the follower: %v", err).
			WithNext("the request is recorded; slurm-tfe reconcile tries again")
	}
	return nil
}

// startFollower starts a process in a session of its own, as Slurm kills a hook's
// process group, and waits for whoever holds the hook's output open.
func startFollower(program, slurmConf string, message []byte) error {
	cmd := exec.Command(program, journal.FollowerFlag) //nolint:noctx // it must outlive us
	cmd.Args[0], cmd.Dir = os.Args[0], "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"SLURM_CONF=" + slurmConf}
	for _, name := range []string{
		"PATH", "LD_LIBRARY_PATH", "SLURM_SACK_SOCKET", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NO_PROXY", "no_proxy",
	} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = stdin.Write(message)
	err = errors.Join(err, stdin.Close())
	go cmd.Wait() //nolint:errcheck // it only reaps a follower that ends while we watch
	return err
}
