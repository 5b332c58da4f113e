// Package text makes words from elsewhere safe to show, log and hand to Slurm.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/agext/levenshtein"
)

var (
	escapeCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?)`)
	urlQuery   = regexp.MustCompile(`(https?://[^\s?"']+)\?[^\s"']+`)
)

// StripEscapes removes terminal escape codes, such as colours.
func StripEscapes(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return escapeCode.ReplaceAllString(s, "")
}

// Line returns s as one line of printable characters, with single spaces.
func Line(s string) string { return strings.Join(strings.Fields(Printable(s)), " ") }

// Printable returns s with a space for each character that cannot be printed.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, StripEscapes(strings.ToValidUTF8(s, " ")))
}

// Clip shortens s to at most limit characters, and marks the cut.
func Clip(s string, limit int) string {
	runes := []rune(s)
	if len(runes) <= limit {
		return s
	}
	return string(runes[:max(limit-3, 0)]) + "..."
}

// Hide removes the secrets from s.
func Hide(s string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			s = strings.ReplaceAll(s, secret, "[redacted]")
		}
	}
	return s
}

// Redact removes the secrets from s, and from every URL its login and its query, which is
// where a signed URL keeps its signature.
func Redact(s string, secrets ...string) string {
	return urlQuery.ReplaceAllString(WithoutLogins(Hide(s, secrets...)), "$1")
}

// Closest returns the candidate that word is most likely a misspelling of.
func Closest(word string, candidates []string) (string, bool) {
	best, least := "", 3
	for _, c := range candidates {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(c), nil); d < least {
			best, least = c, d
		}
	}
	return best, best != ""
}

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration writes a length of time as a person would type it in a setting: 1h, not 1h0m0s.
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Elapsed writes a measured time as Duration does, without its needless precision: 45s, 3m10s, 2h5m.
func Elapsed(d time.Duration) string {
	d = max(d, 0).Round(time.Second)
	if d >= time.Hour {
		d = d.Truncate(time.Minute)
	}
	return Duration(d)
}

// About writes a length of time for a sentence, in one unit: "9 minutes".
func About(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "less than a minute"
	case d < 2*time.Hour:
		return Count(int(d.Round(time.Minute)/time.Minute), "minute")
	case d < 2*day:
		return Count(int(d.Round(time.Hour)/time.Hour), "hour")
	}
	return Count(int(d.Round(day)/day), "day")
}

// DateLayout returns the layout for the date of t, which has the year if t is far from now.
func DateLayout(t, now time.Time) string {
	if t.Sub(now).Abs() > 180*24*time.Hour {
		return "Jan 2 2006"
	}
	return "Jan 2"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord returns s as one word of a command that a person can paste.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
