package slurm

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// shownConfig is the output of scontrol show config, by key. What is not set is empty.
type shownConfig map[string]string

// lastKey is the last one that we need. scontrol sorts them.
const lastKey = "SuspendTimeout"

func (c *Client) showConfig(ctx context.Context) (shownConfig, error) {
	show := c.showConfigToItsEnd
	if c.conf != nil && len(c.conf.Controllers) > 1 {
		show = c.showConfigWithoutPing
	}
	config, err := show(ctx)
	if config[lastKey] == "" {
		return nil, cmp.Or[error](err, fault.New(fault.Slurm, "scontrol show config does not show %s", lastKey))
	}
	return config, nil // the command can fail after it has printed everything
}

func (c *Client) showConfigToItsEnd(ctx context.Context) (shownConfig, error) {
	out, err := c.run(ctx, "scontrol", "show", "config")
	return readConfig(strings.NewReader(out)), err
}

// showConfigWithoutPing stops the command before its last part, a ping that waits ten seconds for a silent
// backup controller. It prints to a terminal, as it would keep the last lines for a pipe until it ends.
func (c *Client) showConfigWithoutPing(ctx context.Context) (shownConfig, error) {
	screen, terminal, err := pty.Open()
	if err != nil {
		return nil, fault.New(fault.Slurm, "cannot open a terminal for scontrol: %v", err).
			WithNext("check that /dev/pts is mounted")
	}
	defer screen.Close()
	ctx, stop := context.WithTimeout(ctx, commandTimeout)
	ended := make(chan error)
	go func() {
		err := c.execute(ctx, nil, terminal, "scontrol", "show", "config")
		_ = terminal.Close() // which ends the reading
		ended <- err
	}()
	config := readConfig(screen)
	stop()
	return config, <-ended
}

// readConfig reads as far as lastKey.
func readConfig(out io.Reader) shownConfig {
	config, lines := shownConfig{}, bufio.NewReader(out)
	for config[lastKey] == "" {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		key, value, _ := strings.Cut(line, "=")
		value = strings.TrimSpace(value)
		if value != "(null)" {
			config[strings.TrimSpace(key)] = value
		}
	}
	return config
}

// has reports whether a list of parameters has the word.
func (s shownConfig) has(key, word string) bool {
	return slices.Contains(strings.Split(strings.ToLower(s[key]), ","), word)
}

// Started returns when slurmctld started.
func (c *Client) Started(ctx context.Context) (time.Time, error) {
	config, err := c.showConfig(ctx)
	started := parseTime(config["BOOT_TIME"])
	if started.IsZero() {
		return started, cmp.Or[error](err, fault.New(fault.Slurm, "scontrol show config does not show BOOT_TIME"))
	}
	return started, nil
}
