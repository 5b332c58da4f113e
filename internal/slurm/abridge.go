package slurm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// manyNodeLines is where abridging starts to pay. As it starts, each of Slurm's
// commands compiles a regular expression for every NodeName line.
const manyNodeLines = 100

// NewQuickClient is NewClient for scaling. If slurm.conf has many NodeName lines,
// the frequent commands get a copy without them: they learn of nodes from
// slurmctld. So a mistake in those lines goes unseen, and diagnoses use NewClient.
func NewQuickClient(conf *Conf, binDir string) *Client {
	c := NewClient(conf, binDir)
	c.abridging.Store(conf != nil && conf.NodeLines >= manyNodeLines)
	return c
}

// runQuickly is run, for a command that needs no NodeName line and is harmless to
// repeat after a refusal. The copy must never be why scaling stops, so after any
// failure the client goes back to the real file for good.
func (c *Client) runQuickly(ctx context.Context, command string, args ...string) (string, error) {
	if c.abridging.Load() {
		out, err := c.runAbridged(ctx, command, args...)
		if err == nil {
			return out, nil
		}
		if c.abridging.Store(false); errors.Is(err, ErrSilent) { // it may have been carried out
			return out, err
		}
	}
	return c.run(ctx, command, args...)
}

// runAbridged makes a copy for this command alone, so none is ever out of date.
func (c *Client) runAbridged(ctx context.Context, command string, args ...string) (string, error) {
	dir, err := os.MkdirTemp("", "slurm-tfe-conf-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	path, err := abridge(c.conf.Path, dir)
	if err != nil {
		return "", err
	}
	return NewClient(&Conf{Path: path}, c.binDir).run(ctx, command, args...)
}

// abridge writes slurm.conf to dir, with its includes in place and no NodeName
// line, and returns the copy's path. Slurm looks for keys, certificates and other
// settings beside that file, so dir also gets a link to each of its neighbours.
func abridge(path, dir string) (string, error) {
	p, err := parseConf(path)
	if err != nil {
		return "", err
	}
	home, name := filepath.Split(path)
	neighbours, err := os.ReadDir(home)
	if err != nil {
		return "", err
	}
	abridged, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(abridged, []byte(strings.Join(p.otherLines, "\n")+"\n"), 0o600); err != nil {
		return "", err
	}
	for _, n := range neighbours {
		if n.Name() == name {
			continue
		}
		if err := os.Symlink(home+n.Name(), filepath.Join(dir, n.Name())); err != nil {
			return "", err
		}
	}
	return abridged, nil
}
