package slurm

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// A layout is the nodes that slurm.conf declares, and its names for groups of them.
type layout struct {
	all        hostlist.Set
	lines      []nodeLine
	nodeSets   map[string]record
	partitions []partition
}

// A nodeLine is a NodeName line, with the defaults filled in.
type nodeLine struct {
	names  hostlist.Set
	fields map[string]string
}

func (l nodeLine) isCloud() bool { return strings.EqualFold(l.fields["state"], "cloud") }

func (l nodeLine) features() []string {
	return strings.FieldsFunc(l.fields["feature"]+","+l.fields["features"], func(r rune) bool { return r == ',' })
}

// A partition keeps its nodes as they are written: a hook seldom needs them.
type partition struct{ name, nodes string }

func (p *confParser) layout() (layout, error) {
	l := layout{all: hostlist.Set{}, nodeSets: map[string]record{}}
	defaults, defaultNodes := map[string]string{}, ""
	for _, r := range p.records {
		isDefault := strings.EqualFold(r.fields[r.kind], "default")
		switch r.kind {
		case "nodeset":
			l.nodeSets[r.fields["nodeset"]] = r
		case "partitionname":
			nodes, ok := r.fields["nodes"]
			if !ok {
				nodes = defaultNodes
			}
			if isDefault {
				defaultNodes = nodes
			} else {
				l.partitions = append(l.partitions, partition{r.fields["partitionname"], nodes})
			}
		case "nodename":
			fields := maps.Clone(defaults)
			maps.Copy(fields, r.fields)
			if isDefault {
				defaults = fields
				continue
			}
			// A name that we could never target is no reason to stop serving the others.
			names, err := hostlist.Expand(fields["nodename"])
			if names == nil {
				return l, badConf(r.where, "%v", err)
			}
			maps.Copy(l.all, names)
			if len(l.all) > hostlist.MaxHosts {
				return l, badConf(r.where, "more than %d nodes", hostlist.MaxHosts)
			}
			l.lines = append(l.lines, nodeLine{names, fields})
		}
	}
	return l, nil
}

// where returns the nodes of the lines that satisfy keep.
func (l layout) where(keep func(nodeLine) bool) hostlist.Set {
	names := hostlist.Set{}
	for _, line := range l.lines {
		if keep(line) {
			maps.Copy(names, line.names)
		}
	}
	return names
}

var featureTerm = regexp.MustCompile(`(?i)^feature\{(.+)\}$`)

// meaning reads one term of a list of nodes: a hostlist, a NodeSet's name, feature{NAME} or ALL.
// It stands for the listed nodes, and for all that have the feature, if there is one.
func (l layout) meaning(term string) (feature string, listed hostlist.Set) {
	if set, ok := l.nodeSets[term]; ok {
		feature, term = set.fields["feature"], set.fields["nodes"]
	}
	if m := featureTerm.FindStringSubmatch(term); m != nil {
		return m[1], hostlist.Set{}
	}
	if strings.EqualFold(term, "all") {
		return feature, maps.Clone(l.all)
	}
	return feature, hostlist.Set{}.Union(names(term))
}

func (l layout) members(p partition) hostlist.Set {
	members := hostlist.Set{}
	for _, term := range hostlist.Terms(p.nodes) {
		feature, listed := l.meaning(term)
		maps.Copy(members, listed)
		if feature != "" {
			maps.Copy(members, l.where(func(line nodeLine) bool { return slices.Contains(line.features(), feature) }))
		}
	}
	return members
}
