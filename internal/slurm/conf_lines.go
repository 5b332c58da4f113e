package slurm

import (
	"iter"
	"regexp"
	"strings"
)

// confLines yields the lines of slurm.conf as Slurm sees them, each with the number
// of the line on which it ends: continued ones joined, and with no comments or
// blank ones. Their escapes are left in.
func confLines(content string) iter.Seq2[int, string] {
	return func(yield func(number int, line string) bool) {
		var line strings.Builder
		number := 0
		for part := range strings.SplitSeq(content+"\n", "\n") {
			number++
			part = strings.TrimRight(withoutComment(part), " \t")
			if endsInEscape(part) {
				line.WriteString(part[:len(part)-1])
				continue
			}
			line.WriteString(part)
			if line.Len() > 0 && !yield(number, line.String()) {
				return
			}
			line.Reset()
		}
	}
}

func withoutComment(part string) string {
	for i := range len(part) {
		if part[i] == '#' && !endsInEscape(part[:i]) {
			return part[:i]
		}
	}
	return part
}

// endsInEscape reports whether s ends in a backslash that is not itself escaped.
func endsInEscape(s string) bool { return (len(s)-len(strings.TrimRight(s, `\`)))%2 == 1 }

var escapePattern = regexp.MustCompile(`\\(.)`)

func unescape(line string) string {
	if !strings.Contains(line, `\`) {
		return line
	}
	return escapePattern.ReplaceAllString(line, "$1")
}

// pairs yields the key=value pairs of a line, with the keys in lower case.
func pairs(line string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for {
			key, rest, found := strings.Cut(line, "=")
			if !found {
				return
			}
			value := strings.TrimLeft(rest, " \t")
			if quoted, ok := strings.CutPrefix(value, `"`); ok {
				value, line, _ = strings.Cut(quoted, `"`)
			} else if end := strings.IndexAny(value, " \t"); end >= 0 {
				value, line = value[:end], value[end:]
			} else {
				line = ""
			}
			if !yield(strings.ToLower(strings.TrimSpace(key)), value) {
				return
			}
		}
	}
}
