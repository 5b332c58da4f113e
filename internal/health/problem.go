package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/clock"
	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// Problem is one thing that is wrong.
type Problem struct {
	Code  Code
	Scope fault.Scope
	Nodes hostlist.Set
	Jobs  []cluster.JobID
	Since time.Time // it does not move while the problem lasts
	Tried time.Time // when it last failed, if that is known

	What   string          // it is empty if the cause says it all
	Cause  *fault.Cause    // never nil in a report; it may say that the cause is not known
	Detail string          // one more line, which is not about the cause
	Run    terraform.RunID // the one that a person should open
	// ToldBy names an earlier problem of the list that has the same cause, which need not be told again.
	ToldBy Code

	// These are set only where they differ from the code's row.
	title  string
	effect Effect
	filing filing
}

// A filing says with which other problems one is notified.
type filing struct {
	topic  Topic
	ofKind bool // the topic is that of a kind whose nodes cannot start
}

var underStopped = filing{topic: Stopped}

func underKind(kind hostlist.Kind) filing { return filing{"held/" + Topic(kind), true} }

func ofCluster(code Code, cause *fault.Cause) Problem {
	return Problem{Code: code, Scope: fault.ClusterScope, Cause: cause}
}

// Text says what is wrong, and why.
func (p Problem) Text() string {
	if p.What == "" {
		return p.Cause.Text
	}
	return p.What + ": " + p.Cause.Text
}

// Topic returns the problem's.
func (p Problem) Topic() Topic { return cmp.Or(p.filing.topic, p.Code.Row().Topic, Topic(p.Code)) }

func (p Problem) effectNow() Effect { return cmp.Or(p.effect, p.Code.Row().Effect) }

// Stops reports whether no node can be built until a person acts.
func (p Problem) Stops() bool { return p.effectNow() == Stops && len(p.Nodes) == 0 }

// Delays reports whether nodes come later than they should.
func (p Problem) Delays() bool { return p.effectNow() == Delays || p.effectNow() == StopsIfItLasts }

// Level returns how much the problem matters.
func (p Problem) Level() Level {
	if p.Stops() {
		return Failure
	}
	return p.Code.Row().Level
}

// Unexplained reports whether the problem is a result for which no cause is known.
func (p Problem) Unexplained() bool {
	return p.Code.IsResult() && p.Cause.Kind == fault.Stuck && p.Run == ""
}

// unexplained is the cause of such a result.
func unexplained(words, next string) *fault.Cause {
	return &fault.Cause{Kind: fault.Stuck, Text: words, Next: next}
}

// causeOrDefault takes from the row what the finder has left out.
func (p Problem) causeOrDefault() *fault.Cause {
	row := p.Code.Row()
	cause := cmp.Or(p.Cause, row.Cause)
	return cause.WithNext("%s", cmp.Or(cause.Next, row.Next))
}

// completed gives each problem a cause, with a next step that names its nodes.
func completed(problems []Problem) []Problem {
	for i, p := range problems {
		cause := p.causeOrDefault()
		problems[i].Cause = cause.WithNext("%s", strings.ReplaceAll(cause.Next, "{nodes}", p.Nodes.String()))
	}
	return problems
}

// perNode asks about each node, and joins the problems that differ only in their nodes and their age.
func perNode(nodes hostlist.Set, find func(hostlist.Name) *Problem) (joined []Problem) {
	type key struct {
		code       Code
		filing     filing
		cause      fault.ID
		what, next string
	}
	index := map[key]int{}
	for _, name := range nodes.Sorted() {
		p := find(name)
		if p == nil {
			continue
		}
		cause := p.causeOrDefault()
		k := key{p.Code, p.filing, cause.ID(), p.What, cause.Next}
		if _, seen := index[k]; !seen {
			p.Nodes = hostlist.Set{}
			index[k], joined = len(joined), append(joined, *p)
		}
		all := &joined[index[k]]
		all.Nodes.Add(name)
		all.Since = clock.Earlier(all.Since, p.Since)
	}
	return joined
}

func markRepeats(problems []Problem) {
	for i, p := range problems {
		if first := slices.IndexFunc(problems[:i], p.repeats); first >= 0 {
			problems[i].ToldBy = problems[first].Code
		}
	}
}

// repeats reports whether the earlier problem has told the cause of this one.
func (p Problem) repeats(earlier Problem) bool {
	nodesAreTold := p.Code == Held || len(p.Nodes.Without(earlier.Nodes)) == 0 // status lists held nodes anyway
	return fault.Same(p.Cause, earlier.Cause) && (p.Code.IsResult() || earlier.Code.IsResult() && nodesAreTold)
}
