package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

// parseLength reads a duration as Go does, with days before it.
func parseLength(flag, typed string) (time.Duration, error) {
	rest, length := strings.ReplaceAll(typed, " ", ""), time.Duration(0)
	if before, after, found := strings.Cut(rest, "d"); found {
		if days, err := strconv.ParseUint(before, 10, 16); err == nil {
			rest, length = cmp.Or(after, "0s"), time.Duration(days)*24*time.Hour
		}
	}
	more, err := time.ParseDuration(rest)
	if err != nil || length+more <= 0 {
		return 0, fault.New(fault.Usage, "%s %q is not a length of time", flag, text.Clip(typed, 40)).WithNext("write it as 90m, 8h or 2d")
	}
	return length + more, nil
}

// parseMoment reads a time in the controller's zone. One with no date is the next such time.
func parseMoment(typed string, now time.Time) (time.Time, error) {
	typed = strings.Join(strings.Fields(typed), " ")
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04", time.DateTime, "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, typed, now.Location()); err == nil {
			return at, nil
		}
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, typed); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if now.Sub(at) >= time.Minute {
				at = at.AddDate(0, 0, 1)
			}
			return at, nil
		}
	}
	return now, fault.New(fault.Usage, "--at %q is not a time", text.Clip(typed, 40)).WithNext("write it as 09:00 or '2027-01-12 09:00'")
}
