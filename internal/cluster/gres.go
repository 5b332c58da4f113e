package cluster

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Gres is a list of generic resources as Slurm prints it, for a node (gpu:a100:2(S:0-1),shard:8) or for
// a job (gres:gpu:1, gres/gpu:a100=2).
type Gres string

// A resource is one item of such a list.
type resource struct {
	name, model string
	count       int
}

var (
	gresNotes = regexp.MustCompile(`\([^)]*\)|:no_consume|\bgres[:/]`)
	gresItem  = regexp.MustCompile(`^([^:=]+)(?::([^:=]+))??(?:[:=](\d+)([KMGT]?))?$`)
)

func (g Gres) resources() (all []resource) {
	for item := range strings.SplitSeq(gresNotes.ReplaceAllString(string(g), ""), ",") {
		m := gresItem.FindStringSubmatch(item)
		if m == nil {
			continue
		}
		count, err := strconv.Atoi(m[3])
		if err != nil {
			count = 1
		}
		all = append(all, resource{m[1], m[2], count << (10 * strings.Index(" KMGT", m[4]))})
	}
	return all
}

// count returns how many of the list's resources can serve for the wanted one.
func (g Gres) count(wanted resource) (sum int) {
	for _, r := range g.resources() {
		if r.name == wanted.name && (wanted.model == "" || r.model == wanted.model) {
			sum += r.count
		}
	}
	return sum
}

func (g Gres) hasAll(wanted Gres) bool {
	return !slices.ContainsFunc(wanted.resources(), func(r resource) bool { return g.count(r) < r.count })
}

func (g Gres) hasOneOfEach(wanted Gres) bool {
	return !slices.ContainsFunc(wanted.resources(), func(r resource) bool { return g.count(r) < min(r.count, 1) })
}
