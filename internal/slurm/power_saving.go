package slurm

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// PowerSaving asks slurmctld what it goes by. That is one query, and one more each for the partitions
// and for the nodes if they can make a difference.
func (c *Client) PowerSaving(ctx context.Context) (cluster.PowerSaving, error) {
	config, err := c.showConfig(ctx)
	if err != nil {
		return cluster.PowerSaving{}, err
	}
	running, err := config.running()
	if err != nil {
		return cluster.PowerSaving{}, err
	}
	a := powerAnswers{config: config, running: running, layout: c.conf.layout}
	// Only a loaded slurm.conf can show that no partition or node has a time of its own.
	if running.Stale || c.conf.timesPartitions || config["SuspendExcParts"] != "" {
		a.partitions, err = c.run(ctx, "scontrol", "--oneliner", "--all", "--local", "show", "partition")
		if err != nil {
			return cluster.PowerSaving{}, err
		}
	}
	if running.Stale || c.conf.timesNodes || a.excludesByFeature() {
		a.nodes, err = c.run(ctx, "scontrol", "--oneliner", "--all", "--local", "show", "node")
		if err != nil {
			return cluster.PowerSaving{}, err
		}
	}
	return a.powerSaving(), nil
}

// powerAnswers is what scontrol has shown.
type powerAnswers struct {
	config            shownConfig
	running           Running
	partitions, nodes string // a line for each; empty if they were not asked for
	layout            layout // slurmctld does not show what a NodeSet stands for
}

func (a powerAnswers) powerSaving() cluster.PowerSaving {
	p := cluster.PowerSaving{
		Excluded: hostlist.Set{}, KeptUp: hostlist.Set{},
		ExcludedStates: cluster.ParseExcludedStates(a.config["SuspendExcStates"]),

		ResumeRate:             a.running.ResumeRate,
		RequeueOnResumeFailure: a.running.RequeueOnResumeFailure,
	}
	p.ResumeTimeout, _ = parseSeconds(a.config["ResumeTimeout"])
	p.SlurmdTimeout, _ = parseSeconds(a.config["SlurmdTimeout"])
	p.HasProlog = a.config["PrologSlurmctld"] != "" || a.config["PrologSlurmctld[0]"] != "" // a list from 24.05
	batchStart, _ := parseSeconds(a.config["BatchStartTimeout"])
	p.LaunchTimeout = batchStart + launchMargin

	// As in Slurm, a node's own time comes first, then the longest of its partitions', then the cluster's.
	own, excludedParts := map[hostlist.Name]time.Duration{}, strings.Split(a.config["SuspendExcParts"], ",")
	for line := range strings.Lines(a.partitions) {
		members := a.layout.members(partition{nodes: field(line, "Nodes")})
		if slices.Contains(excludedParts, field(line, "PartitionName")) {
			maps.Copy(p.Excluded, members)
		}
		if timeout, _ := parseSeconds(field(line, "ResumeTimeout")); timeout != never {
			p.ResumeTimeout = max(p.ResumeTimeout, timeout)
		}
		if limit, isSet := parseSeconds(field(line, "SuspendTime")); isSet {
			for name := range members {
				own[name] = max(own[name], limit)
			}
		}
	}
	features := map[hostlist.Name][]string{}
	for line := range strings.Lines(a.nodes) {
		name := hostlist.Name(field(line, "NodeName"))
		features[name] = strings.Split(field(line, "AvailableFeatures"), ",")
		if limit, isSet := parseSeconds(field(line, "SuspendTime")); isSet {
			own[name] = limit
		}
	}
	a.excludeNodes(&p, features)

	usual, _ := parseSeconds(a.config["SuspendTime"])
	limitOf := func(name hostlist.Name) time.Duration {
		if limit, ok := own[name]; ok {
			return limit
		}
		return usual
	}
	known := a.layout.all.Union(hostlist.Keys(own))
	isEndless := func(name hostlist.Name) bool { return limitOf(name) == never }
	if endless := known.Filter(isEndless); len(endless) < len(known) {
		maps.Copy(p.Excluded, endless)
	}
	p.SuspendTime = func(name hostlist.Name) (time.Duration, bool) {
		if p.Excluded.Has(name) || isEndless(name) {
			return 0, false
		}
		return limitOf(name), true
	}
	return p
}

func (a powerAnswers) excludesByFeature() bool {
	return slices.ContainsFunc(hostlist.Terms(a.config["SuspendExcNodes"]), func(term string) bool {
		term, _, _ = strings.Cut(term, ":")
		feature, _ := a.layout.meaning(term)
		return feature != ""
	})
}

// excludeNodes follows SuspendExcNodes, which slurmctld shows as it was written.
func (a powerAnswers) excludeNodes(p *cluster.PowerSaving, features map[hostlist.Name][]string) {
	for _, term := range hostlist.Terms(a.config["SuspendExcNodes"]) {
		term, _, counted := strings.Cut(term, ":")
		feature, listed := a.layout.meaning(term)
		for name, has := range features {
			if slices.Contains(has, feature) && feature != "" {
				listed.Add(name)
			}
		}
		isNode := func(name hostlist.Name) bool { _, shown := features[name]; return shown || a.layout.all.Has(name) }
		switch {
		case counted:
			maps.Copy(p.KeptUp, listed)
		case a.running.Stale && listed.Has(hostlist.Name(term)) && !isNode(hostlist.Name(term)):
			// It names a NodeSet that an edit has taken out of slurm.conf, so any node may be in it.
			maps.Copy(p.Excluded, hostlist.Keys(features))
		default:
			maps.Copy(p.Excluded, listed)
		}
	}
}

// launchMargin covers the 10 seconds that Slurm adds to BatchStartTimeout, and the time that it takes to load its jobs.
const launchMargin = 15 * time.Second

// never is a time of INFINITE.
const never time.Duration = math.MaxInt64

// parseSeconds reads a time such as "600 sec", "30" or "INFINITE". What is not set is never too.
func parseSeconds(value string) (_ time.Duration, isSet bool) {
	number, _, _ := strings.Cut(value, " ")
	seconds, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return never, value != "" && value != "GLOBAL"
	}
	return time.Duration(seconds) * time.Second, true
}
