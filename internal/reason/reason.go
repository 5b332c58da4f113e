// Package reason words what every user can read in Slurm: why we have drained a node, and why a job waits.
// It also reads a reason back, for those who have nothing else to go by.
package reason

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// Reason is why we have drained a node. Slurm keeps its gist as text, which is all that
// a user who cannot read the journal has.
type Reason struct {
	Cause *fault.Cause `json:"cause"`                        // nil if it only waits for its VM to be destroyed
	Until time.Time    `json:"until,omitzero" clock:"fixed"` // of a hold that ends at a time
	Ends  End          `json:"ends,omitempty"`
	// OrderEnds is the end of the keep or the pause, if it has one. A new journal reads it back.
	OrderEnds time.Time `json:"order_ends,omitzero" clock:"fixed"`
}

// End is what ends a hold that has no set time.
type End string

// The ways in which such a hold ends.
const (
	WhenFixed   End = "when_fixed" // with the hold on the whole cluster
	ByHand      End = "by_hand"
	WhenDecided End = "when_decided" // a person has kept its unknown VM, or destroyed it
	WhileKept   End = "while_kept"
	WhenIdle    End = "when_idle"
)

// Held reports whether the reason is that of a hold.
func (r Reason) Held() bool { return r.Ends != "" || !r.Until.IsZero() }

// Paused reports whether the reason is a pause, which holds the whole cluster as a fault does.
func (r Reason) Paused() bool { return r.Ends == WhenFixed && r.Cause.Kind == fault.Paused }

const (
	pauseWords      = "the pause ends"
	destroyingWords = "waiting for its VM to be destroyed"
	orderEndWords   = ", at "
	untilWords      = " (held until "
)

var endWords = map[End]string{
	WhenFixed: "this is fixed", ByHand: "slurm-tfe recover is run", WhileKept: "the keep ends",
	WhenIdle: "its jobs end", WhenDecided: "an administrator keeps or destroys it",
}

// String returns what Slurm is given.
func (r Reason) String() string { return r.headline() + r.Ending() }

// headline pads a short gist, so that sinfo -R does not show half of the next word.
func (r Reason) headline() string {
	w := r.wording()
	return fmt.Sprintf("%s%-*s %s", cluster.ReasonPrefix, gistWidth-1, w.gist+":", w.words)
}

// wording has a cause's own text only for an order, whose words are ours and an administrator's.
func (r Reason) wording() wording {
	switch {
	case r.Cause == nil:
		return wording{gistStopping, destroyingWords}
	case r.Ends == WhenIdle:
		return wording{gistStopping, Brief(r.Cause)}
	case r.Ends == WhileKept:
		return wording{gistKept, Brief(r.Cause)}
	case r.Paused():
		return wording{gistPaused, Brief(r.Cause)}
	}
	return wordingOf(r.Cause)
}

// Ending says when the node is tried again, if it is held.
func (r Reason) Ending() string {
	if r.Cause == nil || !r.Held() {
		return ""
	}
	end := cmp.Or(endWords[r.Ends], r.Until.UTC().Format(time.RFC3339))
	if r.Paused() {
		end = pauseWords
	}
	if !r.OrderEnds.IsZero() {
		end += orderEndWords + r.OrderEnds.UTC().Format(time.RFC3339)
	}
	return untilWords + end + ")"
}

// Parse reads a reason back from Slurm, and reports whether it is ours.
func Parse(reason string) (r Reason, ours bool) {
	words, ours := strings.CutPrefix(reason, cluster.ReasonPrefix)
	if !ours {
		return r, false
	}
	words, end := cutEnding(words)
	end, orderEnd, _ := strings.Cut(end, orderEndWords)
	r.OrderEnds, _ = time.Parse(time.RFC3339, orderEnd)
	r.Until, _ = time.Parse(time.RFC3339, end) // zero if it is no time
	for ends, phrase := range endWords {
		if end == phrase {
			r.Ends = ends
		}
	}
	first, rest, _ := strings.Cut(words, ": ")
	w := wording{gist(first), strings.TrimLeft(rest, " ")}
	if slices.Contains([]gist{gistStopping, gistKept, gistPaused}, w.gist) { // the first releases wrote no gist
		words = w.words
	}
	switch {
	case end == pauseWords:
		r.Cause, r.Ends = fault.New(fault.Paused, "%s", words), WhenFixed
	case r.Ends == WhileKept, r.Ends == WhenIdle:
		r.Cause = fault.New(fault.Usage, "%s", words)
	case !strings.HasPrefix(words, destroyingWords) || r.Held():
		r.Cause = causeOf(w)
	}
	return r, true
}

func cutEnding(reason string) (words, end string) {
	i := strings.LastIndex(reason, untilWords)
	if i < 0 {
		return reason, ""
	}
	return reason[:i], strings.TrimSuffix(reason[i+len(untilWords):], ")")
}

// Reworded returns the reason that the node should have instead, if an earlier release left the cloud's words in it.
func Reworded(n cluster.Node) (reason string, needed bool) {
	r, ours := Parse(n.Reason)
	hasOtherWords := ours && r.Cause != nil && !strings.HasPrefix(n.Reason, r.headline())
	return r.String(), hasOtherWords
}

// Brief returns a cause as one short line.
func Brief(cause *fault.Cause) string { return text.Clip(text.Line(cause.Text), 200) }

// Words returns how a hold ends, to follow "until".
func (e End) Words() string { return endWords[e] }

// Words returns all that every user may read of a cause.
func Words(cause *fault.Cause) string { return wordingOf(cause).words }
