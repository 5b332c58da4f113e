package agent

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
)

// FollowerFlag makes any of the four programs the follower, so that each hook
// works when it is the only one installed.
const FollowerFlag = "--follower"

// A Handoff is what a caller gives the follower, always through a pipe.
//
// The follower uses the settings of its latest caller. So it gets a token that
// only root can read, and never goes on with settings that have been corrected.
type Handoff struct {
	Config  *config.Config `json:"config"`
	Sources config.Sources `json:"sources"`
	// Unsaved is a request that the disk would not take.
	Unsaved *pool.Request `json:"unsaved,omitempty"`
}

func decodeHandoff(data []byte) (Handoff, error) {
	var h Handoff
	if err := json.Unmarshal(data, &h); err != nil || h.Config == nil {
		return h, fault.New(fault.Usage, "%s is for slurm-tfe's own use", FollowerFlag).WithNext("slurm-tfe reconcile starts the follower")
	}
	return h, nil
}

// Wake hands over to the follower, and starts one if there is none.
func Wake(store *journal.Store, h Handoff) error {
	message, err := json.Marshal(h)
	if err != nil || store.Ring(message) {
		return err
	}
	self, err := os.Executable()
	if err == nil {
		err = startFollower(self, h.Config.SlurmConf, message)
	}
	if err != nil { // the program may have been replaced, or lie in root's home
		err = startFollower("/proc/self/exe", h.Config.SlurmConf, message)
	}
	if err != nil {
		return fault.New(fault.Unknown, "cannot start the follower: %v", err).WithNext("the request is recorded; slurm-tfe reconcile tries again")
	}
	return nil
}

// startFollower starts a process in a session of its own, as Slurm kills a hook's
// process group, and waits for whoever holds the hook's output open.
func startFollower(program, slurmConf string, message []byte) error {
	cmd := exec.Command(program, FollowerFlag) //nolint:noctx // it must outlive us
	cmd.Args[0], cmd.Dir = os.Args[0], "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"SLURM_CONF=" + slurmConf}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "SLURM_SACK_SOCKET", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NO_PROXY", "no_proxy"} {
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
