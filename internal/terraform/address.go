package terraform

import (
	"strconv"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
)

// A step is a part of an address between dots, such as instances["node1"].
type step struct {
	name  string
	index string // with its brackets
}

// steps takes the address apart. A key can hold dots, brackets and quotes.
func (a Address) steps() []step {
	var steps []step
	for rest := string(a); ; {
		end := strings.IndexAny(rest, ".[")
		if end < 0 {
			return append(steps, step{name: rest})
		}
		s := step{name: rest[:end]}
		if rest = rest[end:]; rest[0] == '[' {
			quoted, _ := strconv.QuotedPrefix(rest[1:])
			if end = strings.IndexByte(rest[1+len(quoted):], ']'); end < 0 {
				return append(steps, step{name: s.name + rest})
			}
			end += len(quoted) + 2
			s.index, rest = rest[:end], rest[end:]
		}
		if steps = append(steps, s); rest == "" {
			return steps
		}
		rest = strings.TrimPrefix(rest, ".")
	}
}

// resource returns the address without the instance's key.
func (a Address) resource() Address {
	steps := a.steps()
	return Address(strings.TrimSuffix(string(a), steps[len(steps)-1].index))
}

// block returns the resource's type and name.
func (a Address) block() [2]string {
	steps := a.steps()
	if len(steps) < 2 {
		return [2]string{}
	}
	return [2]string{steps[len(steps)-2].name, steps[len(steps)-1].name}
}

// key returns the last key that is a string: the resource's, or else a module's.
func (a Address) key() string {
	var last string
	for _, s := range a.steps() {
		if key, err := strconv.Unquote(strings.TrimSuffix(strings.TrimPrefix(s.index, "["), "]")); err == nil {
			last = key
		}
	}
	return last
}

// node is the reverse of For: it returns the name for which the template gives the
// address, or one of its instances.
func (a Address) node(filled Address) (hostlist.Name, bool) {
	before, _, templated := strings.Cut(string(a), NodePlaceholder)
	rest, ok := strings.CutPrefix(string(filled), before)
	for end := 1; templated && ok && end <= len(rest) && rest[end-1] != '"'; end++ {
		name := hostlist.Name(rest[:end])
		if own := a.For(name); own == filled || own == filled.resource() {
			return name, true
		}
	}
	return "", false
}
