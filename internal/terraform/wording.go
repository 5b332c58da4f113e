package terraform

import (
	"regexp"
	"strings"
	"sync"
)

// A line of a screen or a message has room for about 200 characters, and a provider's error ends
// with its cause. This file brings the cause to the front.

type rewrite struct {
	pattern *regexp.Regexp
	to      string
}

// causeMark stands where an SDK's wrapping ended, and the cloud's own words begin.
const causeMark = "\n"

// wrappings takes off what the providers and their SDKs put around a cloud's error.
var wrappings = sync.OnceValue(func() []rewrite {
	const (
		inQuotes = `"((?:[^"\\]|\\.)*)"`
		azure    = `the Azure API returned the following error: `
		inJSON   = `\{.*?"(?:message|error_description|faultstring)": ?` + inQuotes + `.*`
	)
	rule := func(pattern, to string) rewrite { return rewrite{regexp.MustCompile(pattern), to} }
	return []rewrite{
		// Azure: the resource's id, then a plain reply, a poller's, or autorest's.
		rule(` \(Subscription: "[^)]*\)`, ""),
		rule(`\B/subscriptions/[^\s"']*/([^\s"'/]+)`, "$1"),
		rule(`unexpected status \d+ \(([^)]*)\) with error: (.*)`, causeMark+"$2 ($1)"),
		rule(azure+`Status: "\w*" Code: "(\w+)" Message: `+inQuotes+`.*`, causeMark+"$1: $2"),
		rule(azure+`Status: "(\w*)" Code: "" Message: `+inQuotes+`.*`, causeMark+"$1: $2"),
		rule(`Code="(\w+)" Message=`+inQuotes+`.*`, causeMark+"$1: $2"),
		rule(`, it is possible that this is due to .*? Azure error:`, ":"),
		// AWS
		rule(`https response error StatusCode: \d+, RequestID: [^,]*, (?:HostID: [^,]*, )?(?:api error )?`, causeMark),
		// Google
		rule(`googleapi: (Error \d+)`, causeMark+"$1"),
		// OpenStack, and any reply in JSON
		rule(`(?:got|status) (\d{3})\b[^{]*`+inJSON, causeMark+"$2 (HTTP $1)"),
		rule(inJSON, causeMark+"$1"),
		rule(`Expected HTTP response code \[[^\]]*\] when accessing \[[^\]]*\], but (got \d+)`, causeMark+"$1"),
		rule(`\.? last error: %!s\(<nil>\)`, ""),
		rule(`\\"`, `"`),
	}
})

const (
	maxLeadIn = 60  // what may stand before the cause
	maxWhole  = 200 // what such a line has room for
)

// causeFirst returns the message with its cause at the front, and what was being done
// after it. The pattern, if there is one, matches the cause.
func causeFirst(message string, pattern *regexp.Regexp) string {
	for _, w := range wrappings() {
		message = w.pattern.ReplaceAllString(message, w.to)
	}
	start := strings.LastIndex(message, causeMark) + 1
	message = strings.ReplaceAll(message, causeMark, " ")
	words := masked(message)
	longAndUnmarked := len(message) > maxWhole && start == 0
	if pattern != nil {
		if at := pattern.FindStringIndex(words[start:]); at != nil {
			skipped := clauseStart(words[start : start+at[0]])
			if skipped > maxLeadIn || longAndUnmarked {
				start += skipped
			}
		}
	} else if longAndUnmarked {
		start = tailStart(words)
	}
	doing, _, _ := strings.Cut(message[:start], ": ")
	doing = strings.TrimSpace(doing)
	if doing == "" {
		return strings.TrimSpace(message)
	}
	return strings.TrimSpace(message[start:]) + " (" + doing + ")"
}

// clauseStart returns where the last clause or sentence of s begins.
func clauseStart(s string) int {
	if end := max(strings.LastIndex(s, ": "), strings.LastIndex(s, ". ")); end >= 0 {
		return end + len(": ")
	}
	return 0
}

// tailStart returns where the last few clauses of a long message begin, as that is
// where wrapped errors have their cause. A summary with a detail has none to skip.
func tailStart(s string) int {
	start := 0
	for len(s)-start > maxWhole-maxLeadIn {
		clause, _, found := strings.Cut(s[start:], ": ")
		if !found {
			break
		}
		start += len(clause) + len(": ")
	}
	if start <= maxLeadIn {
		return 0
	}
	return start
}
