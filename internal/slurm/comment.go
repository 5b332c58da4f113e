package slurm

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/cluster"
)

// A job's AdminComment is shared with the site. Our part has a clear end, and one of three forms:
//
//	slurm-tfe: words;;              alone
//	grant=2231;"slurm-tfe: words"   after the site's text
//	"slurm-tfe: words;;grant 2231   before it, where only an open quote gets its spaces through scontrol
//
// Earlier releases wrote the whole comment, and marked no end.
const endOfOurs = ";;"

var (
	ourPart = regexp.MustCompile(`;"(` + cluster.ReasonPrefix + `[^"]*)"|` +
		`(?:^")?(` + cluster.ReasonPrefix + `[^"\n]*?)` + endOfOurs)
	earlierPart = regexp.MustCompile(`^(` + cluster.ReasonPrefix + `.*)()`)
)

// splitComment returns our message in a comment as squeue prints it, and all the rest.
func splitComment(comment string) (ours, theirs string) {
	if comment == "(null)" {
		return "", ""
	}
	for _, pattern := range []*regexp.Regexp{ourPart, earlierPart} {
		if m := pattern.FindStringSubmatch(comment); m != nil {
			return cmp.Or(m[1], m[2]), strings.Replace(comment, m[0], "", 1)
		}
	}
	return "", comment
}

func oursLast(ours, theirs string) string {
	switch {
	case ours == "":
		return theirs
	case theirs == "":
		return ours + endOfOurs
	}
	return theirs + `;"` + ours + `"`
}

func oursFirst(ours, theirs string) string { return `"` + ours + endOfOurs + theirs }

// isOneWord reports whether scontrol takes s unchanged from its standard input. It splits a line at
// each space outside quotes, keeps the quotes, and has no escapes. Its line editor acts on what is
// not printable ASCII, and without that editor a line ends at 4096 bytes.
func isOneWord(s string) bool {
	var inDouble, inSingle bool
	for _, r := range s {
		switch {
		case r < ' ' || r > '~', r == ' ' && !inDouble && !inSingle:
			return false
		case r == '"':
			inDouble = !inDouble
		case r == '\'':
			inSingle = !inSingle
		}
	}
	return len(s) <= 2000
}
