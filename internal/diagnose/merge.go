package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// on returns the finding as one about the node.
func (f Finding) on(name hostlist.Name) Finding {
	f.Nodes = hostlist.Of(name)
	return f
}

// maxEvidence bounds the lines under a finding about many nodes.
const maxEvidence = 6

// merge joins findings that differ only in their nodes, and writes the nodes
// where the next step has {nodes}.
func merge(findings []Finding) []Finding {
	type key struct {
		code       Code
		text, next string
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.CompareFunc(a.Nodes.Sorted(), b.Nodes.Sorted(), hostlist.Compare)
	})
	merged, index := []Finding{}, map[key]int{}
	for _, f := range findings {
		k := key{f.Code, f.Text, f.Next}
		i, seen := index[k]
		if !seen {
			index[k], merged = len(merged), append(merged, f)
			continue
		}
		maps.Copy(merged[i].Nodes, f.Nodes)
		for _, line := range f.Evidence {
			if len(merged[i].Evidence) < maxEvidence && !slices.Contains(merged[i].Evidence, line) {
				merged[i] = merged[i].with(line)
			}
		}
	}
	for i, f := range merged {
		merged[i].Next = strings.ReplaceAll(f.Next, "{nodes}", f.Nodes.String())
	}
	// What is wrong comes last, so that the output ends with the command that helps.
	weight := map[Level]int{OK: 0, Unknown: 1, Warn: 2, Fail: 3}
	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(weight[a.Level], weight[b.Level]) })
	return merged
}
