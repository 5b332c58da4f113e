package cluster

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Constraint is a job's expression of features, such as (intel|amd)&fast or [cpu*1&gpu*2].
type Constraint string

var constraintToken = regexp.MustCompile(`\*\d+|[\w.=:+/@-]+|\S`)

// allows reports whether a node with the features could be one of a job's nodes. An expression that
// we cannot read allows every node.
func (c Constraint) allows(features []string, nodeCount int) bool {
	m := match{tokens: constraintToken.FindAllString(string(c), -1), features: features}
	met := m.expression()
	if m.unreadable || len(m.tokens) > 0 {
		return true
	}
	hasRoomForOthers := m.counted < max(nodeCount, 1)
	return met && (m.isCounted || hasRoomForOthers)
}

// A match compares a constraint with one node.
type match struct {
	tokens, features []string
	unreadable       bool
	counted          int  // the nodes that terms such as gpu*2 ask for
	isCounted        bool // this node can be one of those
}

// expression goes from left to right, as Slurm gives & no precedence over |.
func (m *match) expression() bool {
	met := m.term()
	for {
		switch {
		case m.take("&"), m.take(","):
			met = m.term() && met
		case m.take("|"):
			met = m.term() || met
		default:
			return met
		}
	}
}

// term is true for one with a count, which binds only some of the job's nodes.
func (m *match) term() bool {
	met := m.operand()
	if len(m.tokens) == 0 || !strings.HasPrefix(m.tokens[0], "*") {
		return met
	}
	count, _ := strconv.Atoi(m.next()[1:])
	m.counted, m.isCounted = m.counted+count, m.isCounted || met
	return true
}

var (
	closers     = map[string]string{"(": ")", "[": "]"}
	featureName = regexp.MustCompile(`^\w`)
)

func (m *match) operand() bool {
	token := m.next()
	closer, opens := closers[token]
	if !opens {
		m.unreadable = m.unreadable || !featureName.MatchString(token)
		return slices.Contains(m.features, token)
	}
	met := m.expression()
	closed := m.take(closer)
	m.unreadable = m.unreadable || !closed
	return met
}

func (m *match) next() (token string) {
	if len(m.tokens) > 0 {
		token, m.tokens = m.tokens[0], m.tokens[1:]
	}
	return token
}

func (m *match) take(token string) bool {
	found := len(m.tokens) > 0 && m.tokens[0] == token
	if found {
		m.next()
	}
	return found
}
