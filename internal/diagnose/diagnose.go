// Package diagnose words what status, why and history report. It
// changes nothing. A source that cannot be reached is marked unknown, and the
// rest is still reported.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/pool"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/snapshot"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warn    Level = "warn"
	Fail    Level = "fail"
	Unknown Level = "unknown"
	Advice  Level = "advice" // a change would help, though nothing is wrong
)

// Code names a check of doctor, or a cause that why found.
type Code string

// Finding is a fact, its evidence, and the next thing to do about it.
type Finding struct {
	Code     Code         `json:"code"`
	Level    Level        `json:"level"`
	Nodes    hostlist.Set `json:"nodes,omitempty"`
	Text     string       `json:"text"`
	Evidence []string     `json:"evidence,omitempty"`
	Next     string       `json:"next,omitempty"`

	// Told is set if another finding gives this one as its cause.
	Told bool `json:"-"`
	// NamesNodes is set if its text already has the nodes.
	NamesNodes bool `json:"-"`

	causes []*fault.Cause // those that its text or its evidence gives
}

func finding(code Code, level Level, format string, args ...any) Finding {
	return Finding{Code: code, Level: level, Text: fmt.Sprintf(format, args...)}
}

// WithNext returns the finding with the next thing to do.
func (f Finding) WithNext(format string, args ...any) Finding {
	f.Next = fmt.Sprintf(format, args...)
	return f
}

// With returns the finding with more evidence. Empty lines are left out.
func (f Finding) With(evidence ...string) Finding {
	for _, line := range evidence {
		if line != "" {
			f.Evidence = append(slices.Clip(f.Evidence), line)
		}
	}
	return f
}

// Because returns the finding as one that gives the cause, which may be nil.
func (f Finding) Because(cause *fault.Cause) Finding {
	if cause != nil && !f.Explains(cause) {
		f.causes = append(slices.Clip(f.causes), cause)
	}
	return f
}

// Explains reports whether the finding gives the cause, in whatever words.
func (f Finding) Explains(cause *fault.Cause) bool {
	return slices.ContainsFunc(f.causes, func(given *fault.Cause) bool { return fault.Same(given, cause) })
}

// Failure turns an error into a finding. What is hidden is unknown, not wrong.
func Failure(code Code, level Level, err error) Finding {
	if errors.Is(err, tfe.ErrHidden) {
		level = Unknown
	}
	cause := fault.Of(err)
	f := Finding{Code: code, Level: level, Text: cause.Text, Evidence: cause.Evidence, Next: cause.Next}
	return f.Because(cause)
}

// Gap is a source that could not be read.
type Gap struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// Cluster is the sources that a diagnosis reads.
type Cluster struct {
	Config   *config.Config
	Policy   pool.Policy
	Slurm    *slurm.Client
	Store    *journal.Store
	Cloud    *tfe.Client // nil with CloudErr
	CloudErr error

	listed      time.Time
	autoDestroy *time.Time // nil until the workspace has been read
	inventory   snapshot.Fact[terraform.Inventory]
}

// Open returns the cluster that the settings describe. cfgErr is the error of
// loading them, if any; the workspace is then left alone.
func Open(cfg *config.Config, cfgErr error) *Cluster {
	c := &Cluster{
		Config: cfg, Policy: cfg.Policy(), Slurm: slurm.NewClient(cfg.Slurm, cfg.SlurmBinDir),
		Store: journal.NewStore(cfg.StateDir),
	}
	c.CloudErr = cmp.Or(cfgErr, cfg.Require(), c.closedJournal())
	if c.CloudErr == nil {
		service := cfg.Service()
		service.Timeout = 5 * time.Second // a person is waiting
		c.Cloud, c.CloudErr = tfe.New(service, zerolog.Nop())
	}
	return c
}

// closedJournal returns an error for an ordinary user on the controller. With a token of their own they
// could read the workspace, but without the journal our work in it would look like faults.
func (c *Cluster) closedJournal() error {
	if !errors.Is(unix.Access(c.Store.Path(), unix.R_OK), fs.ErrPermission) {
		return nil
	}
	return RequireAdministrator(c.Config, "the journal")
}

// RequireAdministrator returns an error for an ordinary user, who cannot read that part of the state folder.
func RequireAdministrator(cfg *config.Config, what string) error {
	if !IsOrdinaryUser(cfg) || journal.NewStore(cfg.StateDir).Usable() {
		return nil
	}
	return fault.New(fault.Usage, "only root and the Slurm user (%s) can read %s", cfg.Slurm.User, what).
		WithNext("run this on the controller as one of them; any user can run slurm-tfe why and slurm-tfe status")
}

// IsOrdinaryUser reports whether this is someone other than the Slurm user, whom root has become by now.
func IsOrdinaryUser(cfg *config.Config) bool {
	if cfg.Slurm == nil {
		return false
	}
	id, err := cfg.Slurm.Identity()
	return err != nil || id.UID != os.Geteuid()
}

// Close frees the connections.
func (c *Cluster) Close() {
	if c.Cloud != nil {
		c.Cloud.Close()
	}
}

// Journal loads the journal. Where there is neither a journal nor a token, this
// is not the controller, and the lack of one says nothing.
func (c *Cluster) Journal() snapshot.Fact[journal.Journal] {
	j, err := c.Store.Load()
	if _, statErr := os.Stat(c.Store.Path()); err == nil && statErr != nil && c.Cloud == nil {
		err = errors.New("this machine has no journal")
	}
	j.State.Requests = append(j.State.Requests, c.Store.Pending()...)
	if c.Cloud != nil && j.Workspace.ID == c.Config.Workspace && c.Cloud.Memory.Organization == "" {
		c.Cloud.Memory = j.Service
	}
	return snapshot.Learn(j, err)
}

// workspace returns the pool and the VMs. The resource list is slow, so it is
// read again only when the journal has changed, or after a while.
func (c *Cluster) workspace(ctx context.Context) (snapshot.Fact[hostlist.Set], snapshot.Fact[terraform.Inventory]) {
	if c.Cloud == nil {
		return snapshot.Learn(hostlist.Set(nil), c.CloudErr), snapshot.Learn(terraform.Inventory{}, c.CloudErr)
	}
	names := snapshot.Learn(c.Cloud.ReadPool(ctx))
	if names.Err != nil && names.Err.Kind != fault.Workspace {
		return names, snapshot.Learn(terraform.Inventory{}, names.Err)
	}
	if c.Store.Changed() || time.Since(c.listed) > 30*time.Second {
		c.inventory, c.listed = snapshot.Learn(c.Cloud.Inventory(ctx)), time.Now()
	}
	return names, c.inventory
}

// Inventory returns the resource list as Status last read it, or reads it if Status could not.
func (c *Cluster) Inventory(ctx context.Context) (terraform.Inventory, error) {
	if c.inventory.Known() {
		return c.inventory.Value, nil
	}
	return c.Cloud.Inventory(ctx)
}

// Link returns the address of a run's page, if it is known.
func (c *Cluster) Link(j journal.Journal, id terraform.RunID) string {
	memory := j.Service
	if c.Cloud != nil && c.Cloud.Memory.Organization != "" {
		memory = c.Cloud.Memory
	}
	return memory.RunLink(c.Config.Service(), id)
}
