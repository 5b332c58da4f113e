package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// MaxHosts is the most hosts that one call of Expand yields.
const MaxHosts = 200_000

const (
	maxDigits  = 18 // fits a uint64
	maxName    = 255
	separators = ", \t\r\n"
)

// Expand returns the hosts in the hostlists. It reads what scontrol reads.
//
// A bad term gives an error beside the hosts of the good terms, so that a
// caller can still serve those. Past MaxHosts it returns no hosts at all.
func Expand(lists ...string) (Set, error) {
	patterns, total, err := parseAll(lists)
	if total > MaxHosts {
		return nil, err
	}
	hosts := make(Set, total)
	for _, p := range patterns {
		p.expand("", hosts)
	}
	return hosts, err
}

// Count returns how many hosts the hostlists name, repeats included, or some number above MaxHosts.
// It returns the error that Expand would, but takes no memory for the names.
func Count(lists ...string) (int, error) {
	_, total, err := parseAll(lists)
	return int(total), err
}

func parseAll(lists []string) (patterns []pattern, total uint64, firstErr error) {
	for _, list := range lists {
		for _, term := range Terms(list) {
			p, err := parse(term)
			if err != nil {
				bad := fault.New(fault.Usage, "bad hostlist %q: %v", text.Clip(term, 60), err).
					WithNext("write it as node1, node[1-3] or 'node[1,4],gpu2'")
				firstErr = cmp.Or[error](firstErr, bad)
				continue
			}
			total += p.count()
			if total > MaxHosts {
				return nil, total, fault.New(fault.Usage, "the hostlist names more than %d hosts", MaxHosts).
					WithNext("check the range in %q", text.Clip(term, 60))
			}
			patterns = append(patterns, p)
		}
	}
	return patterns, total, firstErr
}

// Terms splits a hostlist at the separators that stand outside brackets.
func Terms(list string) []string {
	var terms []string
	start, inside := 0, false
	for i, c := range list + "," {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case i == len(list) || !inside && strings.ContainsRune(separators, c):
			if i > start {
				terms = append(terms, list[start:i])
			}
			start = i + 1
		}
	}
	return terms
}

// Check returns an error unless the name is plain text everywhere that it
// goes: in HCL, in an address, on a command line and through the strict proxy.
func (n Name) Check() error {
	switch {
	case n == "":
		return errors.New("the name is empty")
	case len(n) > maxName:
		return fmt.Errorf("a name has at most %d characters", maxName)
	case n[0] == '-':
		return errors.New("a name cannot start with a dash")
	case strings.EqualFold(string(n), "all"):
		return errors.New("to Slurm, ALL means every node")
	}
	for _, c := range n {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune("_.-", c) {
			return fmt.Errorf("a name cannot contain %q", c)
		}
	}
	return nil
}

// A pattern is a term cut at its brackets: rack[1-2]n[1-4] has two parts.
type pattern []part

type part struct {
	text  string
	spans []span // none after the last bracket
}

type span struct {
	lo, hi uint64
	width  int
}

func parse(term string) (pattern, error) {
	var p pattern
	var longest strings.Builder
	for term != "" {
		literal, rest, bracket := strings.Cut(term, "[")
		next := part{text: literal}
		longest.WriteString(literal)
		term = ""
		if bracket {
			inner, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New("a bracket is not closed")
			}
			width := 0
			for field := range strings.SplitSeq(inner, ",") {
				s, err := parseSpan(field)
				if err != nil {
					return nil, err
				}
				next.spans = append(next.spans, s)
				width = max(width, len(pad(s.hi, s.width)))
			}
			longest.WriteString(strings.Repeat("0", width))
			term = after
		}
		p = append(p, next)
	}
	return p, Name(longest.String()).Check()
}

func parseSpan(field string) (span, error) {
	from, to, _ := strings.Cut(field, "-")
	lo, errLo := strconv.ParseUint(strings.TrimLeft(from, " "), 10, 60)
	hi, errHi := strconv.ParseUint(strings.TrimLeft(cmp.Or(to, from), " "), 10, 60)
	switch {
	case errLo != nil || errHi != nil:
		return span{}, fmt.Errorf("%q is not a number or a range", text.Clip(field, 30))
	case lo > hi:
		return span{}, fmt.Errorf("the range %d-%d runs backwards", lo, hi)
	}
	// As in Slurm, the lower bound sets the padding, and its spaces count.
	return span{lo: lo, hi: hi, width: len(from)}, nil
}

// count returns the number of hosts, or some number above MaxHosts.
func (p pattern) count() uint64 {
	total := uint64(1)
	for _, part := range p {
		var n uint64
		for _, s := range part.spans {
			n = min(n+s.hi-s.lo+1, MaxHosts+1)
		}
		total = min(total*max(n, 1), MaxHosts+1)
	}
	return total
}

func (p pattern) expand(prefix string, into Set) {
	switch {
	case len(p) == 0:
		into.Add(Name(prefix))
	case p[0].spans == nil:
		into.Add(Name(prefix + p[0].text))
	default:
		for _, s := range p[0].spans {
			for i := s.lo; i <= s.hi; i++ {
				p[1:].expand(prefix+p[0].text+pad(i, s.width), into)
			}
		}
	}
}

func pad(n uint64, width int) string {
	digits := strconv.FormatUint(n, 10)
	return strings.Repeat("0", max(width-len(digits), 0)) + digits
}
