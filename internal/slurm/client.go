package slurm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/child"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// commandTimeout bounds a command. Slurm's clients retry for about this long.
const commandTimeout = 10 * time.Second

// usualDirs is where Slurm's commands are when PATH does not say, as in a hook.
var usualDirs = []string{
	"/opt/software/slurm/bin", "/usr/bin", "/usr/local/bin", "/opt/slurm/bin", "/usr/local/slurm/bin",
}

// ErrSilent means that a command got no answer.
var ErrSilent = fault.New(fault.Slurm, "slurmctld does not answer").WithNext("systemctl status slurmctld")

// noAnswer matches the errors with which a command loses slurmctld, as when that
// restarts. They say nothing of whether it would do what was asked.
var noAnswer = regexp.MustCompile(`Unable to contact slurm controller|Connection (reset|refused|timed out)|` +
	`Broken pipe|Socket timed out|Zero Bytes were transmitted|Communication \w+ failure|Message \w+ failure|` +
	`in standby mode|Rate limit exceeded`)

// Client runs Slurm's commands.
type Client struct {
	conf   *Conf
	binDir string
}

// NewClient returns a client for the cluster that conf describes. A nil conf
// means that there is none, and every call fails. With an empty binDir the
// commands are looked for in PATH and the usual places.
func NewClient(conf *Conf, binDir string) *Client {
	return &Client{conf: conf, binDir: binDir}
}

// Check returns an error if Slurm is absent, as opposed to silent.
func (c *Client) Check() error {
	_, err := c.find("sinfo")
	return err
}

func (c *Client) find(command string) (string, error) {
	if c.conf == nil { // a client with no slurm.conf would ask DNS for one
		return "", fault.New(fault.Slurm, "there is no slurm.conf").WithNext("set SLURM_CONF to its path")
	}
	dirs := []string{c.binDir}
	if c.binDir == "" {
		dirs = append(filepath.SplitList(os.Getenv("PATH")), usualDirs...)
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, command)); err == nil {
			return path, nil
		}
	}
	where := cmp.Or(c.binDir, "PATH or the usual places")
	return "", fault.New(fault.Slurm, "cannot find Slurm's %s in %s", command, where).
		WithNext("set slurm_bin_dir to the folder that holds it")
}

// environment is built from nothing: the token must not reach a command, and a
// user's SINFO_* or SQUEUE_* must not filter its output.
func (c *Client) environment() []string {
	// A local time is ambiguous when the clocks go back.
	env := []string{"SLURM_CONF=" + c.conf.Path, "LC_ALL=C", "SLURM_TIME_FORMAT=%s"}
	for _, name := range []string{"LD_LIBRARY_PATH", "SLURM_SACK_SOCKET", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (c *Client) run(ctx context.Context, command string, args ...string) (string, error) {
	return c.runWithin(ctx, commandTimeout, command, args...)
}

func (c *Client) runWithin(ctx context.Context, limit time.Duration, command string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout bytes.Buffer
	err := c.execute(ctx, nil, &stdout, command, args...)
	return stdout.String(), err
}

func (c *Client) execute(ctx context.Context, stdin io.Reader, stdout io.Writer, command string, args ...string) error {
	path, err := c.find(command)
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = c.environment(), "/", stdout, &stderr
	cmd.Stdin, cmd.WaitDelay = stdin, commandTimeout // on a busy machine, even reading its output can take long
	switch err := child.Run(cmd); {
	case err == nil:
		return nil
	case ctx.Err() != nil || noAnswer.Match(stderr.Bytes()):
		return ErrSilent
	default:
		complaint := text.Line(stderr.String())
		if printed, ok := stdout.(fmt.Stringer); ok && complaint == "" {
			complaint = text.Line(printed.String())
		}
		return fault.New(fault.Slurm, "%s: %s", command, text.Clip(cmp.Or(complaint, err.Error()), 300))
	}
}
