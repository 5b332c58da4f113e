package slurm

import (
	"maps"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// nodes fills in the sets of nodes that slurm.conf declares.
func (p *confParser) nodes(c *Conf) error {
	c.Nodes, c.CloudNodes, c.Excluded = hostlist.Set{}, hostlist.Set{}, hostlist.Set{}
	defaults := map[string]string{}
	byFeature := map[string]hostlist.Set{}
	for _, r := range p.records {
		if r.kind != "nodename" {
			continue
		}
		fields := maps.Clone(defaults)
		maps.Copy(fields, r.fields)
		if strings.EqualFold(fields["nodename"], "default") {
			defaults = fields
			continue
		}
		// A name that we could never target is no reason to stop serving the others.
		names, err := hostlist.Expand(fields["nodename"])
		if names == nil {
			return badConf(r.where, "%v", err)
		}
		if maps.Copy(c.Nodes, names); len(c.Nodes) > hostlist.MaxHosts {
			return badConf(r.where, "more than %d nodes", hostlist.MaxHosts)
		}
		if strings.EqualFold(fields["state"], "cloud") {
			maps.Copy(c.CloudNodes, names)
		}
		for feature := range strings.FieldsFuncSeq(fields["feature"]+","+fields["features"], func(r rune) bool { return r == ',' }) {
			if byFeature[feature] == nil {
				byFeature[feature] = hostlist.Set{}
			}
			maps.Copy(byFeature[feature], names)
		}
	}

	excluded := p.values["suspendexcnodes"]
	for _, term := range hostlist.Terms(excluded.value) {
		if strings.Contains(term, ":") { // any of them may be the ones kept warm
			continue
		}
		for _, r := range p.records {
			if r.kind == "nodeset" && r.fields["nodeset"] == term {
				maps.Copy(c.Excluded, byFeature[r.fields["feature"]])
				term = r.fields["nodes"]
				break
			}
		}
		names, err := c.Nodes, error(nil)
		if !strings.EqualFold(term, "all") {
			names, err = hostlist.Expand(term)
		}
		if err != nil {
			return badConf(excluded.where, "SuspendExcNodes: %v", err)
		}
		maps.Copy(c.Excluded, names)
	}
	return nil
}
