package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/rs/zerolog"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/health"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/journal"
	"github.com/slurm-tfe/slurm-tfe/internal/probe"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/internal/tfe"
)

// Connection is an agent for the real Slurm and the real workspace.
type Connection struct {
	Agent
	cfg      *config.Config
	slurm    *slurm.Client
	cloud    *tfe.Client
	identity *journal.Identity
}

// Connect returns the connection that the settings describe. It makes no call.
func Connect(cfg *config.Config, log zerolog.Logger) (*Connection, error) {
	if err := cfg.Require(); err != nil {
		return nil, err
	}
	service, identity := cfg.Service(), journal.NewIdentity(cfg.StateDir)
	service.State = identity
	cloud, err := tfe.New(service, log)
	if err != nil {
		return nil, err
	}
	c := &Connection{cfg: cfg, slurm: slurm.NewClient(cfg.Slurm, cfg.SlurmBinDir), cloud: cloud, identity: identity}
	c.Agent = Agent{
		Slurm: probingSlurm{c.slurm, cfg.SSHPort}, Workspace: lockingWorkspace{cloud, cfg.PoolLock()},
		Policy: cfg.Policy(), Memory: &Memory{}, Log: log, InCharge: c.inCharge, Background: &Queue{},
		UsualWaits: func() map[hostlist.Kind]time.Duration {
			return usualWaits(journal.NewStore(cfg.StateDir).Health())
		},
		Now: func() time.Time { return time.Now().Round(0) }, // the wall clock alone, as in the journal
	}
	return c, nil
}

func usualWaits(record health.Record) map[hostlist.Kind]time.Duration {
	usual := map[hostlist.Kind]time.Duration{}
	for kind := range record.Waits.Latest {
		if wait, measured := record.UsualWait(kind); measured {
			usual[kind] = wait
		}
	}
	return usual
}

// Close waits until the jobs have been told, and frees the connections.
func (c *Connection) Close() {
	c.Background.Wait()
	c.cloud.Close()
}

// Bind makes the journal fit the settings, which may have changed since it was written.
func (c *Connection) Bind(j *journal.Journal) {
	j.Bind(c.cfg.Place())
	if j.InstanceAddress != c.cfg.InstanceAddress {
		j.InstanceAddress, j.State.Addresses = c.cfg.InstanceAddress, terraform.Addresses{}
	}
	c.cloud.Memory = j.Service
	c.Policy.RunPage = j.Service.RunPage(c.cfg.Service())
}

type lockingWorkspace struct {
	*tfe.Client
	lock string
}

func (w lockingWorkspace) LockPool(ctx context.Context) (func(), error) {
	return journal.LockPool(ctx, w.lock)
}

type probingSlurm struct {
	*slurm.Client
	sshPort int
}

// SilentSlurmds probes only a part of a large batch. The next reconcile probes another part.
func (s probingSlurm) SilentSlurmds(ctx context.Context, names hostlist.Set) (hostlist.Set, error) {
	const atOnce, patience = 256, 2 * time.Second
	return probe.Silent(ctx, s.Client, names, atOnce, func(e slurm.Endpoint) bool {
		return probe.SlurmdAnswers(ctx, probe.Address(e.Host, e.Port), patience) ||
			probe.Listens(ctx, probe.Address(e.Host, s.sshPort), patience)
	})
}

// Probe tries only a sample of a large batch, and briefly, because all other work waits for it.
func (s probingSlurm) Probe(ctx context.Context, names hostlist.Set, nodes cluster.Nodes) map[hostlist.Name]string {
	const sample, patience = 64, time.Second
	found, _ := probe.Each(ctx, s.Client, names, sample, func(name hostlist.Name, e slurm.Endpoint) string {
		results := probe.Run(ctx, probe.Target{
			Name: name, Node: nodes[name], Host: e.Host, SlurmdPort: e.Port, SSHPort: s.sshPort, Timeout: patience,
		})
		last := results[len(results)-1]
		if len(last.Causes) == 0 {
			return last.String()
		}
		return last.String() + "; likely: " + last.Causes[0]
	}) // empty on an error
	return found
}

func (c *Connection) madeFor(cfg *config.Config) bool {
	return reflect.DeepEqual(c.cfg.Settings, cfg.Settings) && reflect.DeepEqual(c.cfg.Slurm, cfg.Slurm)
}
