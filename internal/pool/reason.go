package pool

import (
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Reason is why we have drained a node. Slurm keeps it as text, which is all that
// a user who cannot read the journal has.
type Reason struct {
	Cause *fault.Cause // nil if it only waits for its VM to be destroyed
	Until time.Time    // zero unless it is held
}

const (
	destroyingWords = "waiting for its VM to be destroyed"
	untilWords      = " (held until "
)

func (r Reason) String() string {
	switch {
	case r.Cause == nil:
		return cluster.ReasonPrefix + destroyingWords
	case r.Until.IsZero():
		return cluster.ReasonPrefix + brief(r.Cause)
	}
	return cluster.ReasonPrefix + brief(r.Cause) + untilWords + r.Until.UTC().Format(time.RFC3339) + ")"
}

// ParseReason reads a reason back from Slurm, and reports whether it is ours.
func ParseReason(reason string) (r Reason, ours bool) {
	words, ours := strings.CutPrefix(reason, cluster.ReasonPrefix)
	if !ours || words == destroyingWords {
		return r, ours
	}
	if i := strings.LastIndex(words, untilWords); i >= 0 {
		if until, err := time.Parse(time.RFC3339, strings.TrimSuffix(words[i+len(untilWords):], ")")); err == nil {
			words, r.Until = words[:i], until
		}
	}
	if r.Cause = fault.New(fault.Unknown, "%s", words); words == errTimeout.Text {
		r.Cause = errTimeout
	}
	return r, true
}

// brief returns as much of a cause as fits a node's reason or a job's comment.
func brief(cause *fault.Cause) string { return text.Clip(text.Line(cause.Text), 200) }
