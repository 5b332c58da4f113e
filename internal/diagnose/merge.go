package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// on returns the finding as one about the node.
func (f Finding) on(name hostlist.Name) Finding {
	f.Nodes = hostlist.Of(name)
	return f
}

// maxEvidence bounds the lines under a finding about many nodes.
const maxEvidence = 6

// merge joins findings that differ only in their nodes and evidence.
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
		if seen {
			merged[i].absorb(f)
		} else {
			index[k], merged = len(merged), append(merged, f.clone())
		}
	}
	// What is wrong comes last, so that the output ends with the command that helps.
	weight := map[Level]int{OK: 0, Unknown: 1, Warn: 2, Fail: 3}
	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(weight[a.Level], weight[b.Level]) })
	return merged
}

// clone returns a copy that can absorb others.
func (f Finding) clone() Finding {
	f.Nodes = f.Nodes.Union(nil)
	return f
}

func (f *Finding) absorb(other Finding) {
	maps.Copy(f.Nodes, other.Nodes)
	for _, cause := range other.causes {
		*f = f.Because(cause)
	}
	for _, line := range other.Evidence {
		if len(f.Evidence) < maxEvidence && !slices.Contains(f.Evidence, line) {
			*f = f.With(line)
		}
	}
}

// filled writes the nodes and the jobs where a next step has {nodes} and {jobs}. It
// comes after all merging.
func filled(findings []Finding, jobs ...cluster.JobID) []Finding {
	findings = slices.Clone(findings)
	for i, f := range findings {
		if strings.Contains(f.Next, "{") {
			findings[i].Next = strings.NewReplacer("{nodes}", f.Nodes.String(), "{jobs}", JobList(jobs)).Replace(f.Next)
		}
	}
	return findings
}
