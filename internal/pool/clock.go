package pool

import "time"

// rewind makes the state fit a clock that has been set back, so that no wait grows
// by the difference: what has happened is not in the future, and no wait is longer
// than it could have been made.
func (d *decider) rewind() {
	limit := func(t *time.Time, wait time.Duration) {
		if latest := d.now.Add(wait); t.After(latest) {
			*t = latest
		}
	}
	past := func(times ...*time.Time) {
		for _, t := range times {
			limit(t, 0)
		}
	}
	s := &d.state
	for _, t := range d.tasks {
		past(&t.Since, &t.Stalled)
		limit(&t.Attempt.NotBefore, max(t.retryWait(), d.policy.PollInterval*slowest))
	}
	for i := range s.Requests {
		past(&s.Requests[i].At)
	}
	for i := range s.Runs {
		past(&s.Runs[i].Sent, &s.Runs[i].Started, &s.Runs[i].Ended, &s.Runs[i].Looked, &s.Runs[i].Moved, &s.Runs[i].Checked, &s.Runs[i].Acted)
	}
	for name, since := range s.Orphans {
		past(&since)
		s.Orphans[name] = since
	}
	for name, at := range s.Warmed {
		if at.After(d.now) { // its idle clock may have run on, or not
			s.Warmed[name] = time.Time{}
		}
	}
	for key, strike := range s.Strikes {
		past(&strike.At)
		s.Strikes[key] = strike
	}
	if h := s.ClusterHold; h != nil {
		past(&h.Since, &h.Looked)
		limit(&h.NotBefore, max(maxHold, d.policy.HoldOff))
	}
	if s.Trouble != nil {
		s.Trouble = new(*s.Trouble)
		past(&s.Trouble.Since, &s.Trouble.Tried)
	}
}
